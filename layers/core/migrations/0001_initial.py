import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.utils.timezone
import uuid6
from django.db import migrations, models
from pgvector.django import VectorExtension

import layers.core.models.owners
import layers.core.sql


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        VectorExtension(),
        migrations.CreateModel(
            name="EmbeddingSpace",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("fingerprint", models.CharField(max_length=64)),
                ("dimensions", models.PositiveIntegerField()),
                ("complete", models.BooleanField(help_text="False until `reembed` has moved every passage here.")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Memory",
            fields=[
                ("version", models.PositiveIntegerField(default=1, verbose_name="version")),
                ("text", models.TextField(verbose_name="text")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("disputed", "Disputed"),
                            ("superseded", "Superseded"),
                            ("archived", "Archived"),
                        ],
                        default="active",
                        max_length=16,
                        verbose_name="state",
                    ),
                ),
                ("outdated", models.BooleanField(default=False, verbose_name="outdated")),
                ("pinned", models.BooleanField(default=False, verbose_name="pinned")),
                ("to_ask", models.BooleanField(default=False, verbose_name="the agent should ask")),
                ("valid_until", models.DateTimeField(blank=True, null=True, verbose_name="valid until")),
                ("confidence", models.FloatField(verbose_name="confidence")),
                (
                    "said_on",
                    models.DateField(help_text="The date in the speaker's own time zone.", verbose_name="said on"),
                ),
                ("happened_on", models.DateField(blank=True, null=True, verbose_name="points to")),
                ("happened_until", models.DateField(blank=True, null=True, verbose_name="points until")),
                ("id", models.UUIDField(default=uuid6.uuid7, editable=False, primary_key=True, serialize=False)),
                (
                    "layer",
                    models.CharField(
                        choices=[("episodic", "Episodic"), ("semantic", "Semantic"), ("procedural", "Procedural")],
                        max_length=16,
                        verbose_name="layer",
                    ),
                ),
                ("kind", models.CharField(max_length=32, verbose_name="kind")),
                ("speaker", models.CharField(max_length=255, verbose_name="speaker")),
                ("importance", models.FloatField(verbose_name="importance")),
                ("at", models.DateTimeField(verbose_name="said at")),
                ("agent_id", models.CharField(blank=True, max_length=255, verbose_name="agent")),
                ("metadata", models.JSONField(blank=True, default=dict, verbose_name="metadata")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="stored")),
            ],
            options={
                "verbose_name": "memory",
                "verbose_name_plural": "memories",
            },
        ),
        migrations.CreateModel(
            name="Subject",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("external_id", models.CharField(max_length=255, verbose_name="user id")),
                (
                    "speakers",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=255),
                        blank=True,
                        default=list,
                        size=None,
                        verbose_name="named speakers",
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="first seen")),
            ],
            options={
                "verbose_name": "end user",
                "verbose_name_plural": "end users",
            },
        ),
        migrations.CreateModel(
            name="Workspace",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=80, unique=True, verbose_name="name")),
                (
                    "time_zone",
                    models.CharField(
                        default="UTC",
                        help_text="Used for times that arrive without a zone of their own.",
                        max_length=64,
                        validators=[layers.core.models.owners.validate_time_zone],
                        verbose_name="time zone",
                    ),
                ),
                (
                    "policy_version",
                    models.PositiveIntegerField(default=1, editable=False, verbose_name="policy version"),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False, verbose_name="created"),
                ),
            ],
            options={
                "verbose_name": "workspace",
                "verbose_name_plural": "workspaces",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                (
                    "memory",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="usage",
                        serialize=False,
                        to="core.memory",
                    ),
                ),
                ("loads", models.PositiveIntegerField(verbose_name="loads")),
                ("last_loaded_at", models.DateTimeField(verbose_name="last loaded")),
            ],
        ),
        migrations.AddField(
            model_name="memory",
            name="subject",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                to="core.subject",
                verbose_name="end user",
            ),
        ),
        migrations.AddField(
            model_name="subject",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                to="core.workspace",
                verbose_name="workspace",
            ),
        ),
        migrations.CreateModel(
            name="ReviewItem",
            fields=[
                ("id", models.UUIDField(default=uuid6.uuid7, editable=False, primary_key=True, serialize=False)),
                ("kind", models.CharField(max_length=32, verbose_name="kind")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("asking", "The agent is asking"),
                            ("notice", "Done automatically"),
                            ("decided", "Decided"),
                            ("moot", "Closed by newer evidence"),
                        ],
                        default="open",
                        max_length=16,
                        verbose_name="state",
                    ),
                ),
                ("snoozed_until", models.DateTimeField(null=True, verbose_name="snoozed until")),
                ("note", models.TextField(blank=True, verbose_name="note")),
                ("decision", models.CharField(blank=True, max_length=32, verbose_name="decision")),
                ("reason", models.CharField(blank=True, max_length=500, verbose_name="reason")),
                ("decided_by", models.CharField(blank=True, max_length=200, verbose_name="decided by")),
                ("decided_at", models.DateTimeField(null=True, verbose_name="decided")),
                (
                    "undo",
                    models.JSONField(
                        default=dict, editable=False, help_text="Ids and versions from before the decision."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="created")),
                (
                    "memory",
                    models.ForeignKey(
                        help_text="Of two, the older.",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reviews",
                        to="core.memory",
                    ),
                ),
                (
                    "other",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reviews_as_other",
                        to="core.memory",
                    ),
                ),
                (
                    "subject",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.subject",
                        verbose_name="end user",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.workspace",
                        verbose_name="workspace",
                    ),
                ),
            ],
            options={
                "verbose_name": "review item",
                "verbose_name_plural": "review items",
            },
        ),
        migrations.CreateModel(
            name="PolicyVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.PositiveIntegerField(verbose_name="version")),
                ("overrides", models.JSONField(default=dict, verbose_name="changes from the defaults")),
                ("actor", models.CharField(max_length=200, verbose_name="actor")),
                ("reason", models.CharField(blank=True, max_length=500, verbose_name="reason")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="created")),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.workspace",
                        verbose_name="workspace",
                    ),
                ),
            ],
            options={
                "verbose_name": "policy version",
                "verbose_name_plural": "policy versions",
            },
        ),
        migrations.CreateModel(
            name="Passage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("whole", models.BooleanField()),
                ("start", models.PositiveIntegerField()),
                ("end", models.PositiveIntegerField()),
                ("digest", models.BigIntegerField()),
                (
                    "layer",
                    models.CharField(
                        choices=[("episodic", "Episodic"), ("semantic", "Semantic"), ("procedural", "Procedural")],
                        max_length=16,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("disputed", "Disputed"),
                            ("superseded", "Superseded"),
                            ("archived", "Archived"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "thread",
                    models.BigIntegerField(help_text="The conversation that the memory is a turn of.", null=True),
                ),
                ("position", models.PositiveIntegerField(null=True)),
                ("length", models.PositiveIntegerField(help_text="The number of terms.")),
                ("traits", models.PositiveIntegerField()),
                (
                    "terms",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(),
                        help_text="Keys from `layers.core.passages.term_keys`, with repeats.",
                        size=None,
                    ),
                ),
                ("vector", layers.core.sql.EmbeddingField()),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="passages", to="core.memory"
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, to="core.embeddingspace"
                    ),
                ),
                (
                    "subject",
                    models.ForeignKey(
                        db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, to="core.subject"
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="core.workspace"),
                ),
            ],
        ),
        migrations.AddField(
            model_name="memory",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                to="core.workspace",
                verbose_name="workspace",
            ),
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.UUIDField(default=uuid6.uuid7, editable=False, primary_key=True, serialize=False)),
                ("task", models.CharField(max_length=64, verbose_name="task")),
                (
                    "state",
                    models.CharField(
                        choices=[("queued", "Queued"), ("running", "Running"), ("done", "Done"), ("failed", "Failed")],
                        default="queued",
                        max_length=16,
                        verbose_name="state",
                    ),
                ),
                ("failures", models.PositiveSmallIntegerField(default=0, verbose_name="failures in a row")),
                ("error", models.TextField(blank=True, verbose_name="error")),
                ("counts", models.JSONField(default=dict, verbose_name="counts")),
                ("lease", models.UUIDField(editable=False, null=True)),
                ("lease_until", models.DateTimeField(null=True, verbose_name="leased until")),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="due")),
                ("woken_at", models.DateTimeField(editable=False, null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="created")),
                ("finished_at", models.DateTimeField(null=True, verbose_name="finished")),
                (
                    "subject",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.subject",
                        verbose_name="end user",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.workspace",
                        verbose_name="workspace",
                    ),
                ),
            ],
            options={
                "verbose_name": "job",
                "verbose_name_plural": "jobs",
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor", models.CharField(max_length=200, verbose_name="actor")),
                ("action", models.CharField(max_length=64, verbose_name="action")),
                ("target", models.CharField(max_length=64, verbose_name="target")),
                ("details", models.JSONField(default=dict, verbose_name="details")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="time")),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.workspace",
                        verbose_name="workspace",
                    ),
                ),
            ],
            options={
                "verbose_name": "audit entry",
                "verbose_name_plural": "audit entries",
            },
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(blank=True, max_length=80, verbose_name="name")),
                (
                    "role",
                    models.CharField(
                        choices=[("agent", "Agent"), ("reviewer", "Reviewer")], max_length=16, verbose_name="role"
                    ),
                ),
                ("prefix", models.CharField(editable=False, max_length=16, verbose_name="starts with")),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False, verbose_name="created"),
                ),
                ("revoked_at", models.DateTimeField(editable=False, null=True, verbose_name="revoked")),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="core.workspace", verbose_name="workspace"
                    ),
                ),
            ],
            options={
                "verbose_name": "API key",
                "verbose_name_plural": "API keys",
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.PositiveIntegerField(default=1, verbose_name="version")),
                ("text", models.TextField(verbose_name="text")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("disputed", "Disputed"),
                            ("superseded", "Superseded"),
                            ("archived", "Archived"),
                        ],
                        default="active",
                        max_length=16,
                        verbose_name="state",
                    ),
                ),
                ("outdated", models.BooleanField(default=False, verbose_name="outdated")),
                ("pinned", models.BooleanField(default=False, verbose_name="pinned")),
                ("to_ask", models.BooleanField(default=False, verbose_name="the agent should ask")),
                ("valid_until", models.DateTimeField(blank=True, null=True, verbose_name="valid until")),
                ("confidence", models.FloatField(verbose_name="confidence")),
                (
                    "said_on",
                    models.DateField(help_text="The date in the speaker's own time zone.", verbose_name="said on"),
                ),
                ("happened_on", models.DateField(blank=True, null=True, verbose_name="points to")),
                ("happened_until", models.DateField(blank=True, null=True, verbose_name="points until")),
                ("actor", models.CharField(max_length=200, verbose_name="actor")),
                ("reason", models.CharField(max_length=500, verbose_name="reason")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="created")),
                (
                    "memory",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="core.memory",
                    ),
                ),
            ],
            options={
                "verbose_name": "revision",
                "verbose_name_plural": "revisions",
                "constraints": [models.UniqueConstraint(fields=("memory", "version"), name="revision_unique")],
            },
        ),
        migrations.CreateModel(
            name="Trace",
            fields=[
                ("id", models.UUIDField(default=uuid6.uuid7, editable=False, primary_key=True, serialize=False)),
                ("conversation_id", models.CharField(blank=True, max_length=255, verbose_name="conversation")),
                ("agent_id", models.CharField(blank=True, max_length=255, verbose_name="agent")),
                (
                    "origin",
                    models.CharField(
                        choices=[("api", "Agent"), ("playground", "Playground")],
                        default="api",
                        max_length=16,
                        verbose_name="asked by",
                    ),
                ),
                ("query", models.TextField(verbose_name="query")),
                ("rewritten_query", models.TextField(verbose_name="query as searched")),
                ("reading", models.JSONField(default=dict, verbose_name="how the query was read")),
                ("filters", models.JSONField(default=dict, verbose_name="filters")),
                (
                    "depth",
                    models.CharField(choices=[("fast", "Fast"), ("deep", "Deep")], max_length=8, verbose_name="depth"),
                ),
                (
                    "gate",
                    models.CharField(
                        choices=[("passed", "Searched"), ("small_talk", "Small talk")],
                        max_length=16,
                        verbose_name="gate",
                    ),
                ),
                ("policy_version", models.PositiveIntegerField(verbose_name="policy version")),
                ("threshold", models.JSONField(default=dict, verbose_name="threshold")),
                ("budget", models.JSONField(default=dict, verbose_name="budget")),
                ("tokens", models.PositiveIntegerField(verbose_name="tokens")),
                ("candidates", models.JSONField(default=dict, verbose_name="candidates")),
                (
                    "loaded",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(),
                        default=list,
                        help_text="Memory ids, in the order of the block.",
                        size=None,
                    ),
                ),
                ("block_checksum", models.BigIntegerField()),
                ("timings", models.JSONField(default=dict, verbose_name="timings")),
                ("at", models.DateTimeField(verbose_name="asked at")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="time")),
                (
                    "subject",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.subject",
                        verbose_name="end user",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.workspace",
                        verbose_name="workspace",
                    ),
                ),
            ],
            options={
                "verbose_name": "turn",
                "verbose_name_plural": "turns",
                "indexes": [
                    models.Index(fields=["workspace", "-created_at"], name="trace_by_workspace"),
                    models.Index(fields=["subject", "-created_at"], name="trace_by_subject"),
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="subject",
            constraint=models.UniqueConstraint(fields=("workspace", "external_id"), name="subject_unique"),
        ),
        migrations.AddIndex(
            model_name="reviewitem",
            index=models.Index(fields=["workspace", "state", "-created_at"], name="review_by_workspace"),
        ),
        migrations.AddConstraint(
            model_name="policyversion",
            constraint=models.UniqueConstraint(fields=("workspace", "version"), name="policy_version_unique"),
        ),
        migrations.AddIndex(
            model_name="passage",
            index=models.Index(fields=["subject", "digest"], name="passage_by_subject"),
        ),
        migrations.AddIndex(
            model_name="passage",
            index=models.Index(
                condition=models.Q(("subject", None)), fields=["workspace"], name="passage_workspace_wide"
            ),
        ),
        migrations.AddIndex(
            model_name="passage",
            index=models.Index(
                condition=models.Q(("whole", True)), fields=["thread", "position"], name="passage_by_turn"
            ),
        ),
        migrations.AddIndex(
            model_name="passage",
            index=django.contrib.postgres.indexes.GinIndex(
                condition=models.Q(("whole", True)), fastupdate=False, fields=["terms"], name="passage_by_term"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["subject", "-at", "-id"], name="memory_by_subject"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["workspace", "-at", "-id"], name="memory_by_workspace"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("pinned", True), ("kind__in", ["instruction", "rule"]), _connector="OR"),
                fields=["workspace", "subject"],
                name="memory_standing",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("outdated", False), ("valid_until__isnull", False)),
                fields=["valid_until"],
                name="memory_running_out",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.CheckConstraint(
                condition=models.Q(("confidence__range", (0, 1)), ("importance__range", (0, 1))),
                name="memory_shares_in_range",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["workspace", "-created_at"], name="job_by_workspace"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("state__in", ["queued", "running"])),
                fields=["workspace", "subject", "created_at"],
                name="job_open",
            ),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "running")),
                fields=("workspace", "subject"),
                name="job_one_running_per_owner",
                nulls_distinct=False,
            ),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["workspace", "-created_at"], name="audit_by_workspace"),
        ),
    ]
