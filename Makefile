.PHONY: test slow survival hub release agents meaning browser windows lint proto mcp-answers serve bench cluster cluster-stop

test:
	./run pytest

slow:
	./run pytest -m slow

survival:
	./run pytest tests/survival --ignore=tests/survival/test_hub.py
	./run python -m tests.support.cluster install
	./run pytest -n0 tests/survival/test_hub.py

hub:
	./run pytest -n0 -m "" --engines sqlite,opensearch tests/contract tests/hub $(ARGS)

release:
	./run pytest tests/release

agents:
	npm install --prefix .tools/agents --no-audit --no-fund --save-exact \
		@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3
	./run pytest -n0 tests/agents

meaning:
	./run pytest -n0 tests/meaning

browser:
	command -v chromium >/dev/null || { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq -y chromium; }
	./run uv sync --quiet --frozen --inexact --all-extras --group browser
	./run pytest -n0 tests/browser $(ARGS)

windows:
	./run python -m tests.support.wine -n0 -m "" $(or $(ARGS),tests/windows tests/readers)

lint:
	./run ruff check .
	./run ruff format --check .
	./run mypy
	./run lint-imports

proto:
	./run python -m grpc_tools.protoc --proto_path=proto --python_out=client --mypy_out=quiet:client \
		--grpc_python_out=client --mypy_grpc_out=quiet:client proto/backtrail/v1/*.proto

mcp-answers:
	./run python -m backtrail.mcp.recording

serve:
	./run backtrail serve

bench:
	./run python -m tests.benchmarks $(ARGS)

NODES ?= 1
PORT ?= 9200
HEAP ?= 512m

cluster:
	./run python -m tests.support.cluster start --nodes $(NODES) --port $(PORT) --heap $(HEAP)

cluster-stop:
	./run python -m tests.support.cluster stop --port $(PORT)
