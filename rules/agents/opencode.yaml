# opencode.

recognise:
  headers: {user-agent: '^opencode/'}
  system: ['You are [oO]pen[cC]ode']

conversation: [x-opencode-session-id]

side:
  without_tools: true
  system: ['\AYou are a title generator', '\AYou are a context summarization agent']

states:
  system:
    - '<env>\n +Working directory: (?P<cwd>.+)(?:\n +Workspace root folder: (?P<root>..+))?'

# A file or folder attached with `@`.
listings:
  - {start: '<type>file</type>\n<content>', end: '^</content>'}
  - {start: '<type>directory</type>\n<entries>', end: '^</entries>'}

todos:
  - {tool: todowrite, action: replace, items: todos, text: content, status: status}
