"""The director context: a workflow's description, plan, nodes, variables and browser state."""
