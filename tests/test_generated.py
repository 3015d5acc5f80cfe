from tests.generate import generated_files


def test_generated_files_are_current():
    files = generated_files().items()
    stale = [path.name for path, text in files if not path.exists() or path.read_text() != text]
    assert not stale, "run: make generate"
