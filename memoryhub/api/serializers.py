"""What several routes answer with."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from layers.core.models import Layer, Sensitivity, State
from layers.semantic.models import Card, Entity
from memoryhub.api.fields import ListedChoice


class SourceSerializer(serializers.Serializer[Any]):
    conversation_id = serializers.CharField()
    message_id = serializers.CharField()


class CardSerializer(serializers.Serializer[Any]):
    """What a card has beyond other memories."""

    entity_id = serializers.UUIDField(allow_null=True, help_text="Whom or what it is about.")
    entity = serializers.CharField(allow_null=True, help_text="That entity's name.")
    attribute = serializers.CharField(help_text="Empty if the sentence has no shape that the hub knows.")
    value = serializers.CharField()
    stance = serializers.IntegerField(help_text="1, or -1 for a dislike or a denial.")
    context = serializers.CharField(help_text='Where or when it holds, such as "at work".')  # type: ignore[assignment]
    domains = serializers.ListField(child=serializers.CharField())
    details = serializers.DictField(help_text="The fields of a rule, case or expert; or the `key` that an app wrote.")
    origin = ListedChoice(Card.Origin.choices)
    confirmed = serializers.BooleanField(help_text="False while it has been said only once.")
    stability = ListedChoice(Card.Stability.choices)
    ending = ListedChoice(Card.Ending.choices, allow_null=True, help_text="Why it is no longer current.")
    replaced_by = serializers.UUIDField(allow_null=True)
    last_day = serializers.DateField(allow_null=True, help_text="The last date on which it holds, in its own zone.")
    episodes = serializers.ListField(child=serializers.UUIDField(), help_text="Those that it was drawn from.")


class MemorySerializer(serializers.Serializer[Any]):
    """A long-term memory of any layer."""

    # This describes `Record` to the schema. Records are rendered directly, which is many times faster.
    id = serializers.UUIDField()
    layer = ListedChoice(Layer.values)
    kind = serializers.CharField()
    user_id = serializers.CharField(allow_null=True)
    agent_id = serializers.CharField(allow_null=True)
    speaker = serializers.CharField()
    role = serializers.CharField(help_text="An episode's, whose `speaker` may be a name. Empty in the other layers.")
    text = serializers.CharField()
    withheld = serializers.BooleanField(
        help_text="A person has ruled out a statement in it. `text` lacks that statement, unless it says nothing else: "
        "the memory is then not current."
    )
    extractor = serializers.CharField(
        help_text="What worded it: `verbatim`, `rules` and a version, `llm:MODEL`, `caption`, `ocr:…` or `speech:…`."
    )
    state = ListedChoice(State.choices)
    outdated = serializers.BooleanField()
    pinned = serializers.BooleanField(help_text="It loads in every recall of its owner.")
    to_ask = serializers.BooleanField(help_text="It is disputed, and a reviewer wants the agent to ask the user.")
    valid_until = serializers.DateTimeField(allow_null=True, help_text="When it stopped holding, or will.")
    importance = serializers.FloatField()
    confidence = serializers.FloatField()
    version = serializers.IntegerField()
    at = serializers.DateTimeField(help_text="When it was said.")
    said_on = serializers.DateField(help_text="The date of `at` in the speaker's time zone.")
    happened_on = serializers.DateField(allow_null=True, help_text="The date that the text points to.")
    happened_until = serializers.DateField(allow_null=True, help_text="The last day, if it points to several.")
    entities = serializers.ListField(child=serializers.CharField())
    emotion = serializers.CharField(allow_null=True)
    sources = SourceSerializer(many=True)
    metadata = serializers.DictField()
    sensitivity = ListedChoice(Sensitivity.values)
    card = CardSerializer(allow_null=True, help_text="Null outside the semantic layer.")


class BriefCardSerializer(serializers.Serializer[Card]):
    """A card in short. `/memories/{id}` gives all of it."""

    id = serializers.UUIDField(source="pk")
    kind = serializers.CharField(source="memory.kind")
    text = serializers.CharField(source="memory.served_text")
    attribute = serializers.CharField()
    value = serializers.CharField()
    stance = serializers.IntegerField()
    context = serializers.CharField()  # type: ignore[assignment]
    state = serializers.SerializerMethodField()
    confidence = serializers.FloatField(source="memory.confidence")
    confirmed = serializers.BooleanField()
    origin = ListedChoice(Card.Origin.choices)
    last_said_at = serializers.DateTimeField()
    valid_until = serializers.DateTimeField(source="memory.valid_until", allow_null=True)

    @extend_schema_field(ListedChoice(State.choices))
    def get_state(self, card: Card) -> str:
        """A card that the sweep has put to sleep still holds."""
        is_asleep = card.memory.state == State.ARCHIVED and hasattr(card.memory, "forgotten")
        return State.ACTIVE if is_asleep else card.memory.state


class EntitySerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    type = ListedChoice(Entity.Type.choices)
    name = serializers.CharField(help_text='Its role, such as "sister", until its name is known.')
    aliases = serializers.ListField(child=serializers.CharField())
    is_user = serializers.BooleanField()


class RelationSerializer(serializers.Serializer[Any]):
    """It reads "the source's manager is the target", or "the source lives_in the target"."""

    source = EntitySerializer()  # type: ignore[assignment]
    type = serializers.CharField()
    target = EntitySerializer()
    holds = serializers.BooleanField()
    disputed = serializers.BooleanField()
    confidence = serializers.FloatField(help_text="That of its surest card.")
    valid_from = serializers.DateTimeField()
    valid_until = serializers.DateTimeField(allow_null=True)
    evidence = BriefCardSerializer(many=True, source="cards")


class OddsSerializer(serializers.Serializer[Any]):
    """What the newer of two statements does to the older. The four sum to one."""

    replaces = serializers.FloatField()
    conflicts = serializers.FloatField()
    repeats = serializers.FloatField()
    stands_beside = serializers.FloatField()
