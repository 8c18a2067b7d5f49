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

# Installs the requirements $(2) into an environment of their own, .tools/agents-$(1).
python_agent = ./run uv venv --quiet --allow-existing --python .tools/agents-conda/bin/python .tools/agents-$(1) \
	&& ./run uv pip install --quiet --python .tools/agents-$(1) $(2)

agents:
	npm install --prefix .tools/agents --no-audit --no-fund --save-exact \
		@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 droid@0.215.0 \
		@oh-my-pi/pi-coding-agent@18.2.3 bun@1.5.0 @kilocode/cli-linux-x64@7.7.9
	test -x .tools/agents-conda/bin/crush || micromamba create --quiet --yes --prefix "$(CURDIR)/.tools/agents-conda" \
		--channel conda-forge crush=0.46.1 python=3.12
	$(call python_agent,openhands,openhands==1.16.0)
	$(call python_agent,qwenpaw,qwenpaw==2.2.2.post1)
	$(call python_agent,vibe,mistral-vibe==3.0.2)
	$(call python_agent,vibe2,mistral-vibe==2.19.1)
	$(call python_agent,vibe1,mistral-vibe==1.3.5 'mcp<2')
	./run pytest -n0 tests/agents $(ARGS)

meaning:
	./run pytest -n0 tests/meaning

browser:
	command -v chromium >/dev/null || { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq -y chromium; }
	./run uv sync --quiet --frozen --inexact --all-extras --group browser
	./run pytest -n0 tests/browser $(ARGS)

windows:
	./run python -m tests.support.wine -n2 -m "" $(or $(ARGS),tests/windows tests/readers)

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
