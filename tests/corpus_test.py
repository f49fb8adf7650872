"""Each case of the corpus gets its true verdict, causes and stage."""

import re

import pytest
from cases import load_cases
from project import require


@pytest.mark.parametrize(
    "case", [case for case in load_cases() if not case.pins], ids=lambda case: case.name
)
def test_case(project, case, seed):
    require(case.command[0])
    case.copy_to(project.tree)
    project.environment |= case.environment
    truth = case.truth
    check = project.check(truth["verdict"], case.command, " ".join(case.options()), seed)

    findings = check["findings"]
    if truth["verdict"] == "DETERMINISTIC":
        assert findings == []
        assert check["stages_compared"] > check["units_compared"] > 0
    elif truth["verdict"] == "COMPILE_FAILED":
        assert findings[0]["message"]
        # A crash is placed where it happened, which may be long after the IR was broken.
        if findings[0]["kind"] != "CRASHED":
            assert re.search(truth["stage"], findings[0]["stage"], re.IGNORECASE)
    else:
        found = {finding["cause"] for finding in findings}
        assert set(truth["cause"]) <= found <= {*truth["cause"], *truth.get("other_causes", [])}
        for finding in findings:
            assert finding["confirmed"]
            assert finding["differences"]
            assert re.search(truth["stage"] or ".", finding["stage"], re.IGNORECASE)
        if "flag" in truth:
            assert truth["flag"] in findings[0]["remedy"]
            assert findings[0]["remedy_runs"] >= 4
