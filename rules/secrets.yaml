# What is redacted from notes, traces and director context. A secrets.yaml in `rules_dir` adds to
# this file; a pattern there with the same name replaces the one here.
#
# `match` is a Python regular expression. If it has a group named `secret`, only that is replaced.
# `hints` are lower-case words: the pattern is tried only on text that holds one of them.
#
# Each pattern takes linear time. It starts only at the start of a word, or its repeats are bounded,
# or it cannot fail once it has read far. Keep that so, since this runs on text that models write.

patterns:
  private-key:
    hints: [private key]
    # Without an END line it takes the lines that look like a key, so that prose survives.
    match: >-
      (?x) -----BEGIN[A-Z0-9\ ]{0,30}\ PRIVATE\ KEY(?:\ BLOCK)?-----
      (?: (?:(?!-----).|\n)*+ -----END[A-Z0-9\ ]{0,50}-----
        | (?:(?:\s|\\[rn])*+ (?:[A-Za-z0-9+/=]{16,}+ | (?:Proc-Type|DEK-Info):\ \S++))++ )
  url-password:
    hints: ["://"]
    match: '://[^\s/:?#"<>]{0,200}+:(?![$%{<*\[]|\d{1,5}(?:[,;?#)\]]|\W@))(?P<secret>[^\s/"<>]{1,400})@'
  provider-key:
    hints: [sk-]
    match: '(?<![A-Za-z0-9])sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|(?=[\w-]{0,40}?[A-Z0-9][A-Za-z0-9]{11})[\w-]{20,})'
  model-host-key:
    hints: [hf_, gsk_, xai-, pplx-, r8_, nvapi-]
    match: '\b(?:(?:hf_|gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}|nvapi-[\w-]{40,})'
  google-key:
    hints: [aiza, ya29., gocspx-]
    match: '\b(?:AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,})'
  aws-key-id:
    hints: [akia, asia]
    match: '\b(?:AKIA|ASIA)[A-Z0-9]{16}\b'
  github-token:
    hints: [ghp_, gho_, ghu_, ghs_, ghr_, github_pat_]
    match: '(?<![A-Za-z0-9])(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,})'
  gitlab-token:
    hints: [glpat-, gldt-, glrt-, glptt-, glcbt-, gloas-]
    match: '\bgl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{20,}(?:\.\w{2}\.\w{9})?'
  atlassian-token:
    hints: [atatt, atctt, atbb]
    match: '\bAT(?:ATT|CTT|BB)[\w=-]{28,}'
  slack-token:
    hints: [xox, xapp-, hooks.slack.com]
    match: '\b(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}|(?<=hooks\.slack\.com/services/)[A-Za-z0-9/]{20,}'
  stripe-key:
    hints: [k_live_, k_test_, whsec_]
    match: '\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}'
  registry-token:
    hints: [npm_, pypi-, dckr_pat_]
    match: '\b(?:npm_[A-Za-z0-9]{36,}|pypi-AgE[\w-]{40,}|dckr_pat_[\w-]{20,})'
  briefgate-key:
    hints: [bgk_]
    match: 'bgk_[0-9a-f]{32,}'
  jwt:
    hints: [eyj]
    match: '(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*+'
  authorization:
    hints: [bearer, basic]
    match: >-
      (?x) (?: \b[Bb]earer\ (?=[\w.~+/-]{0,60}?\d)(?![A-Z0-9_]{1,80}+(?![\w.~+/-]))
             | [Aa]uthorization["']?:\ ?["']?Basic\ ) (?P<secret>[\w.~+/-]{12,}+=*+)
  # `DB_PASSWORD=hunter22`, but not `token = get_token2()`, `key: $KEY_2` or `secret = user_secret_v2`.
  assigned-secret:
    hints: [pass, secret, token, key]
    match: >-
      (?x) (?i:pass(?:word|wd|phrase) | secret | token | (?:api|access|account|secret|private)[_-]?key)
      ["']?\ {0,3}[:=]\ {0,3}["']?
      (?! [$%{<\[(/~] | \w{1,10}:// | (?:[a-z0-9]{0,20}(?:[_.][a-z0-9]{1,15}){1,8}
          | [A-Z0-9]{0,20}(?:_[A-Z0-9]{1,15}){1,8})\b | [\w.]{1,80}+[(\[] )
      (?=[^\s"'`,;&]{0,60}?\d) (?=[^\s"'`,;&]{0,60}?[A-Za-z])
      (?P<secret>[^\s"'`,;&)}\]]{7,}+)

# Variables, headers and query parameters whose whole value is secret. Each is matched against the
# end of the name, written in snake_case: `X-Api-Key` and `apiKey` both end in `api_key`.
names:
  - pass(word|wd|phrase)?s?
  - pwd
  - secrets?
  - token
  - (api|access|account|secret|private|signing|encryption|license|briefgate|subscription)_?key
  - credentials?
  - auth(orization)?
  - cookies?
  - jwt
  - session_?id
  - (card_number|cvv|cvc|ssn|otp)

# These are secret too, but only as a parameter of a URL.
parameters: [key, code, sig, signature, x_amz_signature, x_goog_signature, session, ticket]
