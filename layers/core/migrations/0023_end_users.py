"""Only names in Python change. Tables, columns and indexes stay as they are."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0022_plans_and_results"),
        ("episodic", "0003_reading"),
        ("evaluation", "0003_retired_settings"),
        ("media", "0001_initial"),
        ("observability", "0002_triggers"),
        ("procedural", "0004_run_turns"),
        ("refinement", "0001_llm"),
        ("semantic", "0010_request_endings"),
        ("store", "0002_item_by_address"),
        ("transfer", "0004_users_of_earlier_imports"),
        ("working", "0008_off_the_record"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel(
                    old_name="Subject",
                    new_name="EndUser",
                ),
                migrations.AlterModelTable(
                    name="enduser",
                    table="core_subject",
                ),
                migrations.RemoveConstraint(
                    model_name="job",
                    name="job_one_running_per_owner",
                ),
                migrations.RemoveIndex(
                    model_name="auditentry",
                    name="audit_by_subject",
                ),
                migrations.RemoveIndex(
                    model_name="job",
                    name="job_open",
                ),
                migrations.RemoveIndex(
                    model_name="memory",
                    name="memory_by_subject",
                ),
                migrations.RemoveIndex(
                    model_name="memory",
                    name="memory_standing",
                ),
                migrations.RemoveIndex(
                    model_name="memory",
                    name="memory_portrait",
                ),
                migrations.RemoveIndex(
                    model_name="memory",
                    name="memory_by_day",
                ),
                migrations.RemoveIndex(
                    model_name="memory",
                    name="memory_by_event",
                ),
                migrations.RemoveIndex(
                    model_name="memory",
                    name="memory_plans",
                ),
                migrations.RemoveIndex(
                    model_name="memory",
                    name="memory_sealed_results",
                ),
                migrations.RemoveIndex(
                    model_name="passage",
                    name="passage_by_subject",
                ),
                migrations.RemoveIndex(
                    model_name="passage",
                    name="passage_workspace_wide",
                ),
                migrations.RemoveIndex(
                    model_name="passage",
                    name="passage_signs",
                ),
                migrations.RemoveIndex(
                    model_name="trace",
                    name="trace_by_subject",
                ),
                migrations.RemoveIndex(
                    model_name="trace",
                    name="trace_by_conversation",
                ),
                migrations.AlterField(
                    model_name="auditentry",
                    name="subject_id",
                    field=models.BigIntegerField(db_column="subject_id", null=True),
                ),
                migrations.RenameField(
                    model_name="auditentry",
                    old_name="subject_id",
                    new_name="end_user_id",
                ),
                migrations.AlterField(
                    model_name="job",
                    name="subject",
                    field=models.ForeignKey(
                        db_column="subject_id",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.enduser",
                        verbose_name="end user",
                    ),
                ),
                migrations.RenameField(
                    model_name="job",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AlterField(
                    model_name="memory",
                    name="subject",
                    field=models.ForeignKey(
                        blank=True,
                        db_column="subject_id",
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.enduser",
                        verbose_name="end user",
                    ),
                ),
                migrations.RenameField(
                    model_name="memory",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AlterField(
                    model_name="passage",
                    name="subject",
                    field=models.ForeignKey(
                        db_column="subject_id",
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.enduser",
                    ),
                ),
                migrations.RenameField(
                    model_name="passage",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AlterField(
                    model_name="reviewitem",
                    name="subject",
                    field=models.ForeignKey(
                        db_column="subject_id",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.enduser",
                        verbose_name="end user",
                    ),
                ),
                migrations.RenameField(
                    model_name="reviewitem",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AlterField(
                    model_name="trace",
                    name="subject",
                    field=models.ForeignKey(
                        db_column="subject_id",
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.enduser",
                        verbose_name="end user",
                    ),
                ),
                migrations.RenameField(
                    model_name="trace",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AlterField(
                    model_name="userkey",
                    name="subject",
                    field=models.OneToOneField(
                        db_column="subject_id", on_delete=django.db.models.deletion.CASCADE, to="core.enduser"
                    ),
                ),
                migrations.RenameField(
                    model_name="userkey",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AddIndex(
                    model_name="auditentry",
                    index=models.Index(
                        condition=models.Q(("end_user_id__isnull", False)),
                        fields=["end_user_id"],
                        name="audit_by_subject",
                    ),
                ),
                migrations.AddIndex(
                    model_name="job",
                    index=models.Index(
                        condition=models.Q(("state__in", ["queued", "running"])),
                        fields=["workspace", "end_user", "created_at"],
                        name="job_open",
                    ),
                ),
                migrations.AddIndex(
                    model_name="memory",
                    index=models.Index(fields=["end_user", "-at", "-id"], name="memory_by_subject"),
                ),
                migrations.AddIndex(
                    model_name="memory",
                    index=models.Index(
                        condition=models.Q(("pinned", True), ("kind__in", ["instruction", "rule"]), _connector="OR"),
                        fields=["workspace", "end_user"],
                        name="memory_standing",
                    ),
                ),
                migrations.AddIndex(
                    model_name="memory",
                    index=models.Index(
                        condition=models.Q(("kind", "portrait"), ("state", "active")),
                        fields=["end_user"],
                        name="memory_portrait",
                    ),
                ),
                migrations.AddIndex(
                    model_name="memory",
                    index=models.Index(
                        condition=models.Q(("kind", "plan"), ("outdated", False)),
                        fields=["end_user", "-at"],
                        name="memory_plans",
                    ),
                ),
                migrations.AddIndex(
                    model_name="memory",
                    index=models.Index(
                        condition=models.Q(("kind", "observation"), ("outdated", False), ("sensitivity", "high")),
                        fields=["end_user"],
                        name="memory_sealed_results",
                    ),
                ),
                migrations.AddIndex(
                    model_name="memory",
                    index=models.Index(fields=["end_user", "said_on"], name="memory_by_day"),
                ),
                migrations.AddIndex(
                    model_name="memory",
                    index=models.Index(
                        condition=models.Q(("happened_until__isnull", False)),
                        fields=["end_user", "happened_until", "happened_on"],
                        name="memory_by_event",
                    ),
                ),
                migrations.AddIndex(
                    model_name="passage",
                    index=models.Index(fields=["end_user", "digest"], name="passage_by_subject"),
                ),
                migrations.AddIndex(
                    model_name="passage",
                    index=models.Index(
                        condition=models.Q(("end_user", None)), fields=["workspace"], name="passage_workspace_wide"
                    ),
                ),
                migrations.AddIndex(
                    model_name="passage",
                    index=models.Index(
                        condition=models.Q(("whole", True)),
                        fields=["end_user", "workspace"],
                        include=("id", "memory", "space", "layer", "state", "traits", "signs"),
                        name="passage_signs",
                    ),
                ),
                migrations.AddIndex(
                    model_name="trace",
                    index=models.Index(fields=["end_user", "-created_at"], name="trace_by_subject"),
                ),
                migrations.AddIndex(
                    model_name="trace",
                    index=models.Index(
                        condition=models.Q(("conversation_id", ""), _negated=True),
                        fields=["end_user", "conversation_id", "-created_at"],
                        name="trace_by_conversation",
                    ),
                ),
                migrations.AddConstraint(
                    model_name="job",
                    constraint=models.UniqueConstraint(
                        condition=models.Q(("state", "running")),
                        fields=("workspace", "end_user", "lane"),
                        name="job_one_running_per_owner",
                        nulls_distinct=False,
                    ),
                ),
            ],
        ),
    ]
