"""Nothing outside `models/` and `policies/` asks which model a policy uses."""

import ast

import pytest

from loadtest.servers import ROOT


def source_comparisons(code):
    """Return the lines where a comparison or a `match` has both a `.source` and a string."""
    lines = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Compare | ast.Match):
            roots = [node.subject, *(case.pattern for case in node.cases)] if isinstance(node, ast.Match) else [node]
            parts = [part for root in roots for part in ast.walk(root)]
            has_source = any(isinstance(part, ast.Attribute) and part.attr == "source" for part in parts)
            if has_source and any(isinstance(part, ast.Constant) and isinstance(part.value, str) for part in parts):
                lines.append(node.lineno)
    return lines


@pytest.mark.parametrize(
    "code",
    [
        'policy.source == "glm"',
        'policy.source not in ("glm", "exp3")',
        '"glm" in {each.source for each in policies}',
        'match policy.source:\n case "glm": pass',
    ],
)
def test_the_check_finds_each_form(code):
    assert source_comparisons(code) == [1]


def test_no_other_module_compares_a_source_with_a_string():
    package = ROOT / "rankvane"
    files = [file for file in package.rglob("*.py") if file.relative_to(package).parts[0] not in ("models", "policies")]
    assert files and not [f"{file}:{line}" for file in files for line in source_comparisons(file.read_text())]
