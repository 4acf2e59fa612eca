from layers.core.policy import changed_policy, policy_of, publish_policy


def set_policy(workspace, changes):
    publish_policy(workspace=workspace, policy=changed_policy(policy_of(workspace), changes), actor="test")
