from oxmutate.languages.javascript import discover

SOURCES = ["index.js", "lib/a.cjs", "src/build/app.config.ts", "src/spec/b.tsx", "packages/c/src/latest.mts"]
TESTS = [
    *("test.js", "test/data.json", "src/a.test.ts", "src/a.spec.jsx", "src/__mocks__/a.ts"),
    *("src/__snapshots__/a.test.ts.snap", "vitest.setup.ts", "packages/c/tests/c.js"),
]
NEITHER = [
    *("vitest.config.ts", ".eslintrc.js", "dist/index.js", "src/a.d.ts", "src/a.min.js", "src/a.bench.ts"),
    "typescript-tests/a.ts",
    *("examples/src/a.js", "node_modules/a/test.js", "compiled/a.js", "README.md", "tests/test_a.py"),
]


def test_files_are_sorted_by_their_names(tmp_path):
    (tmp_path / "tsconfig.json").write_text(
        '{\n// "outDir": "lib",\n"compilerOptions": {"outDir": "./compiled"}}'
    )
    layout = discover(tmp_path, [*SOURCES, *TESTS, *NEITHER])
    assert (layout.sources, layout.tests) == (SOURCES, TESTS)


def test_a_python_projects_scripts_are_not_mutated(tmp_path):
    (tmp_path / "package.json").write_text("{}")
    assert not discover(tmp_path, ["app/menu.js", "app/views.py", "tests/test_views.py"]).sources
