//! Each function of the package, as one library call. Nothing here touches R.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use conformal_ite::Spelling::Keywords;
use conformal_ite::jobs::binding::{Answer, Findings, Request};
use conformal_ite::table::Table;
use conformal_ite::{Model, Progress, Result, io};
use serde::Deserialize;

use crate::frames::{Input, portable};

/// All that a call says beside its keywords and its tables.
#[derive(Deserialize)]
pub struct Order {
    command: String,
    pub threads: usize,
    pub has_steps: bool,
    /// The call that the page shows. Without one, only the JSON is wanted.
    call: Option<String>,
    /// A file for each table, if it is to be written.
    outputs: Vec<Option<PathBuf>>,
    estimates: Option<PathBuf>,
    /// The file that `load` reads, or that another command writes its model to.
    model: Option<PathBuf>,
}

/// What a job gives. It is all plain data, so that R can save it and send it to another process.
#[derive(Default)]
pub struct Yield {
    pub tables: Vec<RecordBatch>,
    pub forms: Vec<(&'static str, String)>,
    pub model: Vec<u8>,
    /// Those that the model needs.
    pub columns: Vec<String>,
}

type Made = (Vec<Table>, Option<Findings>, Option<Model>);

fn answered((table, findings): Answer, model: Option<Model>) -> Made {
    (vec![table], Some(findings), model)
}

impl Order {
    pub fn run(self, keywords: &str, tables: Vec<Input>, model: &[u8], progress: Progress) -> Result<Yield> {
        let mut request = match self.command.as_str() {
            "save" | "load" => Request::default(),
            command => Request::parse(command, keywords)?,
        };
        request.settings.progress = progress;
        let (tables, findings, model) = self.make(request, tables, model)?;
        // The result of panel or within has other rows than its input, so R must be told which units and periods they are.
        let portable = |table| portable(table, matches!(&*self.command, "panel" | "within"));
        let mut found = Yield { tables: tables.iter().map(portable).collect::<Result<_>>()?, ..Yield::default() };
        if let Some(findings) = findings {
            self.estimates.iter().try_for_each(|path| io::write_table(path, &findings.estimates()))?;
            found.forms.push(("json", findings.json(Keywords)));
            if let Some(call) = &self.call {
                let forms = [
                    ("text", findings.text(Keywords, false)),
                    ("full", findings.text(Keywords, true)),
                    ("html", findings.html(Keywords, call)),
                ];
                found.forms.extend(forms);
            }
        }
        for (table, path) in tables.iter().zip(&self.outputs) {
            path.iter().try_for_each(|path| io::write_table(path, table))?;
        }
        if let Some(model) = model {
            self.model.iter().filter(|_| self.command != "load").try_for_each(|path| model.save(path))?;
            found.model = model.to_bytes()?;
            found.columns = model.needed_columns().into_iter().map(|(name, _)| name.to_owned()).collect();
        }
        Ok(found)
    }

    fn make(&self, request: Request, tables: Vec<Input>, model: &[u8]) -> Result<Made> {
        let mut sources = tables.into_iter().map(Input::source).collect::<Result<Vec<_>>>()?.into_iter();
        let mut next = || sources.next().expect("the package passes each table of a command");
        let open = || Model::from_bytes(model);
        Ok(match self.command.as_str() {
            "analyze" => answered(request.analyze(next())?, None),
            "fit" => {
                let (model, findings) = request.fit(next(), sources.next())?;
                (Vec::new(), Some(findings), Some(model))
            }
            "predict" => answered(request.predict(&open()?, next())?, None),
            "evaluate" => (Vec::new(), Some(request.evaluate(&open()?, next())?), None),
            "calibrate" => request.calibrate(next(), next()).map(|(answer, model)| answered(answer, Some(model)))?,
            "panel" => answered(request.panel(next())?, None),
            "within" => request.within(next(), self.model.is_some()).map(|(answer, model)| answered(answer, model))?,
            "simulate" => answered(request.simulate(sources.next())?, None),
            "generate" => (<[Table; 2]>::from(request.generate()?).into(), None, None),
            "save" => (Vec::new(), None, Some(open()?)),
            "load" => {
                let model = Model::load(self.model.as_ref().expect("the package names the file"))?;
                (Vec::new(), Some(request.describe(&model)?), Some(model))
            }
            other => unreachable!("there is no command '{other}'"),
        })
    }
}
