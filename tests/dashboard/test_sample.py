from layers.core.models import AuditEntry, Memory, ReviewItem, Subject
from layers.procedural import trials
from layers.procedural.models import Skill
from layers.semantic.models import Attribute, Card, Relation
from memoryhub import demo
from tests.dashboard.memories import card, send


def test_the_sample_has_something_for_every_page_and_loading_it_again_changes_nothing(staff):
    demo.load(print)
    for user in Subject.objects.filter(external_id__in=["sample-ada", "示例-小林"]):
        cards = Card.objects.filter(memory__subject=user)
        assert {"change", "partial"} <= set(cards.values_list("ending", flat=True))
        assert cards.filter(memory__kind="instruction").exists()
        assert ReviewItem.objects.filter(subject=user, kind="conflict", state="open").exists()
    above = Relation.objects.filter(type="manager", source__incoming__type="manager")
    assert set(above.values_list("target__name", flat=True)) == {"Gareth", "赵磊"}
    assert set(Memory.objects.filter(subject=None).values_list("kind", flat=True)) == {
        "rule",
        "case",
        "expertise",
        "skill",
    }
    assert Attribute.objects.count() == 2
    assert sorted(Skill.objects.values_list("state", flat=True)) == ["active", "canary", "candidate", "candidate"]
    assert Skill.objects.get(state="candidate", failures=1).content.cautions
    comparison = trials.compare(Skill.objects.get(state="canary"))
    assert (comparison.canary.runs, comparison.control.runs) == (7, 6)

    send(staff, card("supervisor"), "archive")
    before = AuditEntry.objects.count()
    demo.load(print)
    assert AuditEntry.objects.count() == before
