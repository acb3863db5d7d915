"""Which files a prompt, a reply or a tool call refers to, and which of them it writes."""
