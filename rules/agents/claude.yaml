# Claude Code.

recognise:
  headers: {user-agent: '^claude-(cli|code)/'}
  system: ['x-anthropic-billing-header: cc_version', 'You are Claude Code']

conversation: [x-claude-code-session-id, x-claude-code-agent-id]

side:
  without_tools: true # titles and the safety classifier
  last_user: ['\ACRITICAL: Respond with TEXT ONLY', '\A\[SUGGESTION MODE']

# Some models get the environment in a system message, others in a reminder. After `cd`, that
# reminder is appended to the tool's result, where only the very end can be Claude Code's own.
states:
  system:
    - ' - Primary working directory: (?P<cwd>.{1,1024}?)(?: \(was .{1,1024}\))?$'
    - &branch 'gitStatus\b.{0,300}\n(?:.*\n){0,3}Current branch: (?!HEAD$)(?P<branch>\S+)'
  user:
    - '<system-reminder>\n# Environment.*\n(?:[^ <\n].*\n){0,3} - Primary working directory: (?P<cwd>.{1,1024}?)(?: \(was .{1,1024}\))?$'
    - *branch
  result:
    - '<system-reminder>\n# Environment update\n - Primary working directory: (?P<cwd>.{1,1024}?)(?: \(was .{1,1024}\))?\n(?: - .*\n){0,9}</system-reminder>\s*(?:\Z|<system-reminder>)'

listings:
  - start: '<(?:bash|local-command)-std(?:out|err)>'
    end: '</(?:bash|local-command)-std(?:out|err)>'
  - {start: '<task-notification>', end: '</task-notification>'}

todos:
  - {tool: TodoWrite, action: replace, items: todos, text: content, status: status}
  - {tool: TaskCreate, action: create, text: subject, id_in_result: 'Task #(\w+) created'}
  - {tool: TaskUpdate, action: update, id: taskId, text: subject, status: status}
