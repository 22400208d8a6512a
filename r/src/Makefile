# Cargo builds the whole shared library. In a checkout it uses the repository's own workspace, and so its built
# dependencies. Elsewhere it uses workspace/, a folder of links to the repository, which R CMD build replaces by copies.

all:
	@PATH="$$PATH:$$HOME/.cargo/bin"; \
	command -v cargo > /dev/null || { echo "conformalite needs Rust 1.95 or later: see https://rustup.rs"; exit 1; }; \
	root=workspace; \
	if [ -f ../../Cargo.toml ] && [ -f ../../r/rust/Cargo.toml ]; then root=`cd ../.. && pwd`; fi; \
	target="$${CARGO_TARGET_DIR:-$$root/target}"; \
	suffix=so; \
	if [ "`uname`" = Darwin ]; then suffix=dylib; fi; \
	rustc --version && \
	cargo build --release --locked --manifest-path "$$root/Cargo.toml" --package conformal-ite-r --target-dir "$$target" && \
	cp "$$target/release/libconformalite.$$suffix" conformalite.so

clean:
	rm -rf conformalite.so workspace/target
