import type_names


def test_only_types_that_the_linker_would_confuse_clash(tmp_path):
    def files(*texts):
        paths = [tmp_path / f"{index}.h" for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(f"namespace lockstep {{\n{text}\n}}  // namespace lockstep\n")
        return paths

    job = "struct Job {\n};"
    assert not type_names.check(files(job, "class Job final : public Work {\n};"))
    assert type_names.check(files(job, "struct Job;", f"namespace {{\n{job}\n}}  // namespace"))
