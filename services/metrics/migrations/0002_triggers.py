"""Triggers, because an event must commit with its row whoever writes that, a cascade and a bulk insert included."""

from django.db import migrations

FACTS = """
-- The positions are those of `services.recall.traces.pack_candidates`: id, layer, outcome and cosine.
CREATE FUNCTION observability_recall(gate text, tokens integer, timings jsonb, candidates jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$ BEGIN
    RETURN jsonb_build_object('searched', gate = 'passed', 'tokens', tokens, 'timings', timings, 'loaded', (
        SELECT coalesce(jsonb_agg(jsonb_build_array(one -> 0, one -> 2, one -> 7)), '[]')
        FROM jsonb_array_elements(candidates -> 'rows') AS one WHERE one ->> 3 = 'loaded'
    ));
END $$;

CREATE FUNCTION observability_memory(id uuid, layer text, kind text, before text, after text) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('id', id, 'layer', layer, 'kind', kind, 'before', before, 'after', after)
$$;

CREATE FUNCTION observability_embedding(before jsonb, after jsonb) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_object_agg(name, greatest((after ->> key)::bigint - coalesce((before ->> key)::bigint, 0), 0))
    FROM (VALUES ('cached', 'embeddings_cached'), ('computed', 'embeddings_computed')) AS counted (name, key)
$$;
"""

TRIGGERS = """
CREATE FUNCTION observability_on_trace() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.origin = 'api' THEN
        INSERT INTO observability_event (workspace_id, at, agent_id, kind, facts) VALUES (
            NEW.workspace_id, NEW.created_at, NEW.agent_id, 'recall',
            observability_recall(NEW.gate, NEW.tokens, NEW.timings, NEW.candidates)
        );
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER observability AFTER INSERT ON core_trace FOR EACH ROW EXECUTE FUNCTION observability_on_trace();

CREATE FUNCTION observability_on_memory() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    memory core_memory := coalesce(NEW, OLD);
BEGIN
    IF OLD.state IS DISTINCT FROM NEW.state THEN
        INSERT INTO observability_event (workspace_id, at, agent_id, kind, facts) VALUES (
            memory.workspace_id, CASE TG_OP WHEN 'INSERT' THEN memory.created_at ELSE clock_timestamp() END,
            memory.agent_id, 'memory', observability_memory(memory.id, memory.layer, memory.kind, OLD.state, NEW.state)
        );
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER observability AFTER INSERT OR UPDATE OR DELETE ON core_memory
FOR EACH ROW EXECUTE FUNCTION observability_on_memory();

-- A changed verdict is taken back from the time when it was given.
CREATE FUNCTION observability_on_feedback() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF OLD.verdict IS DISTINCT FROM NEW.verdict THEN
        INSERT INTO observability_event (workspace_id, at, agent_id, kind, facts)
        SELECT NEW.workspace_id, given.at, coalesce(trace.agent_id, ''), 'feedback',
            jsonb_build_object('verdict', given.verdict, 'change', given.change)
        FROM (VALUES (OLD.given_at, OLD.verdict, -1), (NEW.given_at, NEW.verdict, 1)) AS given (at, verdict, change)
        LEFT JOIN core_trace AS trace ON trace.id = NEW.trace_id
        WHERE given.verdict IS NOT NULL AND coalesce(trace.origin, 'api') = 'api';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER observability AFTER INSERT OR UPDATE ON core_feedback
FOR EACH ROW EXECUTE FUNCTION observability_on_feedback();

CREATE FUNCTION observability_on_job() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.counts ? 'embeddings_computed' AND OLD.counts <> NEW.counts THEN
        INSERT INTO observability_event (workspace_id, at, agent_id, kind, facts)
        VALUES (NEW.workspace_id, NEW.created_at, '', 'embedding', observability_embedding(OLD.counts, NEW.counts));
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER observability AFTER UPDATE ON core_job FOR EACH ROW EXECUTE FUNCTION observability_on_job();
"""

RETELLING = """
-- Replaces a workspace's events with those that its rows tell of. One statement has one snapshot, in which a row is
-- visible exactly if its event is, so a write that commits meanwhile is neither lost nor doubled.
CREATE FUNCTION observability_retell(workspace bigint) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    WITH dropped AS (DELETE FROM observability_event WHERE workspace_id = workspace)
    INSERT INTO observability_event (workspace_id, at, agent_id, kind, facts)
    SELECT workspace, created_at, agent_id, 'recall', observability_recall(gate, tokens, timings, candidates)
    FROM core_trace WHERE workspace_id = workspace AND origin = 'api'
    UNION ALL
    SELECT workspace, CASE WHEN before IS NULL THEN stored_at ELSE revised_at END, agent_id, 'memory',
        observability_memory(id, layer, kind, before, after)
    FROM (
        SELECT memory.id, layer, kind, agent_id, memory.created_at AS stored_at, revision.created_at AS revised_at,
            lag(revision.state) OVER (PARTITION BY memory.id ORDER BY revision.version) AS before,
            coalesce(revision.state, memory.state) AS after
        FROM core_memory AS memory LEFT JOIN core_revision AS revision ON revision.memory_id = memory.id
        WHERE workspace_id = workspace
    ) AS versions WHERE before IS DISTINCT FROM after
    UNION ALL
    SELECT workspace, given_at, coalesce(agent_id, ''), 'feedback', jsonb_build_object('verdict', verdict, 'change', 1)
    FROM core_feedback AS feedback LEFT JOIN core_trace AS trace ON trace.id = feedback.trace_id
    WHERE feedback.workspace_id = workspace AND coalesce(origin, 'api') = 'api'
    UNION ALL
    SELECT workspace, created_at, '', 'embedding', observability_embedding('{}', counts)
    FROM core_job WHERE workspace_id = workspace AND counts ? 'embeddings_computed';
END $$;
SELECT observability_retell(id) FROM core_workspace;
"""

UNDO = """
DROP FUNCTION observability_retell, observability_on_trace, observability_on_memory, observability_on_feedback,
    observability_on_job, observability_recall, observability_memory, observability_embedding CASCADE
"""


class Migration(migrations.Migration):
    dependencies = [("observability", "0001_initial")]

    operations = [migrations.RunSQL([FACTS, TRIGGERS, RETELLING], [UNDO])]
