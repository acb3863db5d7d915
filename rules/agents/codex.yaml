# Codex.

recognise:
  headers: {originator: '^codex', user-agent: '^codex'}
  system: ['You are Codex']

conversation: [thread-id]

side:
  headers:
    x-codex-turn-metadata: '"request_kind": ?"compaction"|"thread_source": ?"thread_title"'
  last_user: ['\AYou are performing a CONTEXT CHECKPOINT COMPACTION']

states:
  user:
    - '<environment_context>\s*<cwd>(?P<cwd>[^<\n]+)</cwd>'

listings:
  - {start: '<environment_context>', end: '</environment_context>'}
  - {start: '# AGENTS\.md instructions\b', end: '^</INSTRUCTIONS>'}
  - {start: '<skill>$', end: '^</skill>'}
  - {start: '</command>\n<result>', end: '</user_shell_command>'}

tools:
  # The default models call every tool from JavaScript.
  - name: exec
    access: run
    calls_on: tools
  - {name: write_stdin, access: skip}

todos:
  - {tool: update_plan, action: replace, items: plan, text: step, status: status}
