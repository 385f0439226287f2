from cave_magic.runtime.describe import Labels, brief, describe, literals_in, preview


class Conversation:
    """Briefs a model on one namespace, question after question."""

    def __init__(self, privacy="values", budget=1500, **namespace):
        self.namespace = namespace
        self.privacy, self.budget = privacy, budget
        self.labels, self.told = Labels(), {}

    def ask(self, question="", touched=()):
        briefing = brief(
            {name: value for name, value in self.namespace.items() if name[:2] != "__"},
            question,
            told=self.told,
            touched=touched,
            privacy=self.privacy,
            labels=self.labels,
            budget=self.budget,
        )
        self.told = briefing.told
        return briefing.text

    def step(self, code):
        """Runs code as the agent, and returns the preview of its last line."""
        *statements, last = code.splitlines()
        written = literals_in(code)
        names = {name for name in written if name in self.namespace}
        with self.labels.watching(
            self.namespace, names, written if self.privacy == "schema" else ()
        ):
            exec("\n".join(statements), self.namespace)
            value = eval(last, self.namespace)
        return preview(value, privacy=self.privacy, labels=self.labels, budget=400)


def described(value, name="v", privacy="values", budget=600):
    return describe(name, value, privacy=privacy, labels=Labels(), budget=budget)


def previewed(value, privacy="values", budget=400):
    return preview(value, privacy=privacy, labels=Labels(), budget=budget)
