PYTHON ?= python3
UV = .tools/uv/bin/uv

DATA ?= .tools/benchmark-data
BENCHMARKS ?= $(filter-out data,$(patsubst benchmarks/%/__main__.py,%,$(wildcard benchmarks/*/__main__.py)))

.PHONY: benchmarks benchmark-data demo test lint format lock schema test-promtool3

demo: .venv/.run
	.venv/bin/driftwatch demo

test: .venv/.dev
	.venv/bin/python -m compileall -q driftwatch  # or each of hundreds of daemons may compile it anew
	OPENBLAS_NUM_THREADS=1 .venv/bin/pytest -n 3 --dist worksteal

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

format: .venv/.dev
	.venv/bin/ruff check --fix .
	.venv/bin/ruff format .

# `make lock UPGRADE=--upgrade` moves every dependency to its latest release.
lock: $(UV)
	$(UV) pip compile -q $(UPGRADE) --universal -p $(PYTHON) --no-header --no-annotate pyproject.toml -o requirements.lock
	$(UV) pip compile -q $(UPGRADE) --universal -p $(PYTHON) --no-header --no-annotate pyproject.toml \
		--group dev -c requirements.lock -o requirements-dev.lock

schema: .venv/.dev
	.venv/bin/python -c 'import json; from driftwatch.config.daemon import Config; \
		print(json.dumps(Config.model_json_schema(), indent=2))' > config/schema.json

# DATA=DIR runs them on data of your own. One that fails does not stop the others.
benchmarks: .venv/.dev $(DATA)
	failed=; for each in $(BENCHMARKS); do \
		.venv/bin/python -m benchmarks.$$each --data $(DATA) || failed="$$failed $$each"; \
	done; [ -z "$$failed" ] || { echo "failed:$$failed"; false; }

benchmark-data: .tools/benchmark-data

.tools/benchmark-data: $(wildcard benchmarks/data/*.py benchmarks/data/*.txt) | .venv/.dev
	$(UV) pip install -q -p .venv --no-deps --target .tools/benchmark-tables -r benchmarks/data/requirements.txt
	rm -rf $@.new && OMP_NUM_THREADS=1 .venv/bin/python -m benchmarks.data .tools/benchmark-tables $@.new
	rm -rf $@ && mv $@.new $@

test-promtool3: .venv/.dev .tools/promtool3/promtool
	PATH="$(CURDIR)/.tools/promtool3:$$PATH" .venv/bin/pytest tests/deploy/test_rules.py

# Needs Go, and takes some minutes. Prometheus 3.N is the module's v0.3N.
.tools/promtool3/promtool:
	rm -rf $(@D) && mkdir -p $(@D)
	cd $(@D) && go mod init promtool3 && go get github.com/prometheus/prometheus/cmd/promtool@v0.316.0 \
		&& CGO_ENABLED=0 go build -o promtool github.com/prometheus/prometheus/cmd/promtool

.tools/kafka: .ci/kafka.pom.xml
	mvn -B -q -f $< dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory=$(CURDIR)/$@.new
	rm -rf $@ && mv $@.new $@

# Apart from .venv, so that MLflow's pins do not decide which numerics driftwatch is tested on.
.tools/mlflow: | $(UV)
	$(UV) venv -q --clear -p $(PYTHON) $@
	$(UV) pip install -q -p $@ mlflow-skinny==3.19.0 fastapi pandas scikit-learn skops uvicorn || (rm -rf $@; false)

# These servers have no build for Python 3.15. They run apart, as they do for users.
.tools/kserve: VERSION = 0.21.0
.tools/mlserver: VERSION = 1.7.1
.tools/kserve .tools/mlserver: | $(UV)
	$(UV) venv -q --clear -p 3.14 $@
	$(UV) pip install -q -p $@ $(@F)==$(VERSION) || (rm -rf $@; false)

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install -q uv

.venv/bin/python: | $(UV)
	$(UV) venv -q -p $(PYTHON) .venv

.venv/.run: requirements.lock pyproject.toml | .venv/bin/python $(UV)
	$(UV) pip install -q --compile-bytecode -p .venv -r requirements.lock -e .
	touch $@

.venv/.dev: requirements-dev.lock pyproject.toml | .venv/bin/python $(UV)
	$(UV) pip install -q --compile-bytecode -p .venv -r requirements-dev.lock -e .
	touch $@
