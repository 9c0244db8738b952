from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--package", type=Path, help="an archive, or what `cargo install` made")
