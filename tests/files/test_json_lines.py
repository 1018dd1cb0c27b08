from engine.files.writing import json_lines


def test_an_output_that_is_a_link_is_written_through(tmp_path):
    link, target = tmp_path / "latest.jsonl", tmp_path / "march.jsonl"
    target.write_text("old")
    link.symlink_to(target)
    with json_lines(link) as write:
        write({"a": 1})
    assert link.is_symlink()
    assert target.read_text() == '{"a":1}\n'
