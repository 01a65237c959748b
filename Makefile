# How long `make fuzz` runs, and where it leaves its findings.
TIME ?= 1m
OUT ?= campaign

# The newest supported LLVM that is installed.
LLVM = --no-default-features --features llvm$$(scripts/newest-llvm)

.PHONY: fuzz install test lint bench setup

fuzz: setup
	cargo run --release --locked $(LLVM) -- fuzz --time $(TIME) -o $(OUT)

install: setup
	cargo install --locked $(LLVM) --path .

test:
	@scripts/setup --tests
	cargo test --workspace --locked

lint:
	@scripts/setup --tests
	cargo fmt --all --check
	PATH="$(CURDIR)/.tools/actionlint/bin:$$PATH" actionlint docs/workflows/*.yml
	cargo clippy --workspace --all-targets --features benches --locked -- -D warnings

bench: setup
	cargo bench --locked --features benches --bench stages

setup:
	@scripts/setup
