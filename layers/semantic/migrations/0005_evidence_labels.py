from django.db import migrations, models

# Evidence without an episode left no record of its own, so it takes its card's. So does that of an edited card.
FILL_IN = """
    UPDATE semantic_evidence e
    SET agent_id = said.agent_id,
        metadata = CASE
            WHEN EXISTS (SELECT FROM core_revision WHERE memory_id = card.id AND reason = 'metadata changed')
            THEN card.metadata ELSE said.metadata END
    FROM core_memory card, core_memory said
    WHERE card.id = e.card_id AND said.id = coalesce(e.episode_id, e.card_id)
"""


class Migration(migrations.Migration):
    dependencies = [("semantic", "0004_sealed_referents")]

    operations = [
        migrations.AddField(
            model_name="evidence",
            name="agent_id",
            field=models.CharField(blank=True, max_length=255, verbose_name="agent"),
        ),
        migrations.AddField(
            model_name="evidence",
            name="metadata",
            field=models.JSONField(blank=True, default=dict, verbose_name="metadata"),
        ),
        migrations.RunSQL(FILL_IN, migrations.RunSQL.noop),
    ]
