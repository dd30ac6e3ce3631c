# Short cuts around CMake. `make` only builds; `make run` and `make test` first install any
# Debian packages that are missing.
BUILD ?= build
JOBS ?= $(shell nproc)

.PHONY: all run test clean
all:
	@scripts/find-toolkit
	cmake -S . -B $(BUILD) $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)

run:
	@scripts/find-toolkit
	@scripts/install-packages build
	@$(MAKE) --no-print-directory all
	@scripts/first-run $(BUILD)/bin/gpuwhy

test:
	@scripts/find-toolkit
	@scripts/install-packages build test
	@$(MAKE) --no-print-directory all CMAKE_FLAGS="-DGPUWHY_TESTS=ON $(CMAKE_FLAGS)"
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure $(CTEST_FLAGS)

clean:
	rm -rf $(BUILD)
