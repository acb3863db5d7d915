# mini-swe-agent.

recognise:
  system: ['\AYou are a helpful assistant that can interact (multiple times )?with a computer']

listings:
  # The task comes first. Instructions and example commands fill the rest of its message.
  - start: 'You can execute bash commands and edit files'
  - start: '<(?:example_response|system_information)>$'
  - start: '<instructions>\n# Task Instructions'
  # Without tools, a command's output comes back as a prompt.
  - start: '<returncode>-?\d+</returncode>'
