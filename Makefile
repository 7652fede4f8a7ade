.PHONY: check test lint docs screenshots

check: test lint

test:
	scripts/test

lint:
	scripts/lint

docs:
	.venv/bin/python scripts/generate_docs.py

screenshots:
	scripts/screenshots
