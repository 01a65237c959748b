# How long `make fuzz` runs, and where it leaves its findings.
TIME ?= 1m
OUT ?= campaign

.PHONY: fuzz test lint bench setup

fuzz: setup
	cargo run --release --locked -- fuzz --time $(TIME) -o $(OUT)

test:
	@scripts/setup --tests
	cargo test --workspace --locked

lint: setup
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --features benches --locked -- -D warnings

bench: setup
	cargo bench --locked --features benches --bench stages

setup:
	@scripts/setup
