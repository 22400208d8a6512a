//! Work on the covariates alone, which the outcomes of one study would each repeat.

use std::any::Any;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::Xxh3;

type Results = HashMap<u128, Arc<dyn Any + Send + Sync>>;

/// Its clones share their results. The default keeps none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Memo(Option<Arc<Mutex<Results>>>);

impl Memo {
    #[cfg(any(feature = "io", test))]
    pub fn keeping() -> Self {
        Self(Some(Arc::default()))
    }

    /// The result of `work`, which may depend on nothing but the `task` and these columns.
    pub fn of<T: Clone + Send + Sync + 'static>(
        &self,
        task: impl Hash,
        columns: &[&[f32]],
        work: impl FnOnce() -> T,
    ) -> T {
        let Some(results) = &self.0 else { return work() };
        let (mut key, results) = (Xxh3::new(), || results.lock().expect("no work is done under the lock"));
        task.hash(&mut key);
        columns.iter().for_each(|column| Vec::from_iter(column.iter().map(|value| value.to_bits())).hash(&mut key));
        let key = key.digest128();
        let known = results().get(&key).cloned();
        known.and_then(|known| known.downcast_ref().cloned()).unwrap_or_else(|| {
            let result = work();
            let kept = Arc::new(result.clone());
            results().insert(key, kept);
            result
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_task_on_the_same_values_is_recalled() {
        let (memo, values) = (Memo::keeping(), [1.0, f32::NAN]);
        assert_eq!(memo.of("task", &[&values], || 1), 1);
        assert_eq!(memo.clone().of("task", &[&values], || 2), 1);
        assert_eq!(memo.of("other", &[&values], || 3), 3);
        assert_eq!(memo.of("task", &[&values[..1], &values[1..]], || 4), 4);
        assert_eq!(memo.of("task", &[&[1.0, 2.0]], || 5), 5);
        assert_eq!(Memo::default().of("task", &[&values], || 6), 6);
    }
}
