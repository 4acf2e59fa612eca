from dashboard.skills.page import difference
from layers.core.models import Memory
from layers.procedural.content import SkillContent
from layers.procedural.models import Skill


def version(*tools):
    content = SkillContent(name="Deploy <api>", trigger="Deploy it.", steps=[{"tool": tool} for tool in tools])
    return Skill(memory=Memory(text=content.text))


def test_a_new_step_is_the_only_line_marked():
    words = difference(version("test", "build", "push"), version("build", "push")).words
    assert words.splitlines() == [
        "Procedure: Deploy &lt;api&gt;",
        "Deploy it.",
        "<ins>1. test()</ins>",
        "2. build()",
        "3. push()",
    ]
