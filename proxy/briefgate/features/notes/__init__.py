"""What agents have learned, as Markdown: CONTEXT.md, DECISIONS.md and components/."""
