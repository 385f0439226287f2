"""What `benchmarks.wide` times, in groups. Each group's lines run in order.

A line is a magic, or Python on the `World`. {n} is new each time, and the scripted model answers
with the code after "Do:". A line that ends in `# word` has a job that grows with that input.
"""

import re

from cave_magic import Agent
from cave_magic.notebook.commands import COMMANDS

CASES = {
    "ask": """
        %%cave Revenue by region, {n}? Do: len(data)
        %%cave Again. Do: len(data)
        agent.run("Refunds by vendor, {n}? Do: len(data)")
        panel("look")
        %cave
    """,
    "data": """
        %%cave Show it, {n}. Do: data
        %%cave --into part A part, {n}. Do: [data]  # data
        %%cave --with data --privacy schema Size, {n}. Do: len(data)
        %%cave Change it, {n}. Do: {change}  # data
        %cave undo  # data
        %cave redo  # data
        %cave vars
        agent.variables(), agent.names(), complete("%%cave @")
        %cave save point  # data
        %cave load point --trust  # data
    """,
    "options": """
        %%cave --fresh --max-steps 2 --timeout 60 --approve all Fresh. Do: len(data)
        %%cave --as auditor --check "len(data)" Audit, {n}. Do: len(data)
        %%cave --model compatible:scripted Over HTTP, {n}.
        agent.run("Typed, {n}. Do: len(data)", returns=int, model=model, feedback=False)
        list(agent.stream("Stream, {n}. Do: len(data)"))
        asyncio.run(agent.arun("Await, {n}. Do: len(data)"))
        asyncio.run(drain(agent.astream("Await each, {n}. Do: len(data)")))
        agent.inject("rate", 2, "In cents"), agent.retrieve("rate"), agent.stop()
        agent.timeline, agent.usage, agent.context_tokens, agent.context_window()
        agent.model, agent.summary_model, agent.diagnose(), agent.introduce(), agent.role_names()
        agent.subscribe(print)(), cave_magic.register_describer(World, repr)
        Agent(agent.namespace).close()
        shell.run_cell("len(dta)", store_history=True), agent.fix_question()
        %cave fix -y Do: len(data)
        %cave watch -y --payload event data Count, {n}. Do: watched = len(data) + {n}
        %cave watch
        %cave watch --undo {watch}
        %cave watch --resume {watch}
        %cave watch --cancel all
        agent.watches, agent.cancel_watches(), asyncio.run(agent.aserve(timeout=0))
        %cave doctor
        %cave help
        panel("recall"), panel("model", spec="local"), setattr(agent.settings, "model", model)
    """,
    "conversation": """
        %%cave Count, {n}. Do: counted = {n}
        %cave keep
        %cave undo
        %cave redo
        %cave sent
        panel("sent"), panel("undo"), panel("redo")
        agent.undo(), agent.redo(), agent.keep(), agent.sent, agent.runs
        agent.run("Cell {n}. Do: cell = {n}", cell=CellAddress("cell-{n}", None))
        panel("keep", cell=agent.runs[-1].cell_id, source="%%cave " + agent.runs[-1].question)
        %cave export out.py --overwrite  # turns
        %cave export out.ipynb --overwrite  # turns
        %cave export out.md --overwrite  # turns
        %cave export out.json --overwrite  # turns
        agent.export("out.jsonl", overwrite=True)  # turns
        agent.save("talk")  # turns
        %cave load
        agent.load("talk")  # turns
        %cave reset
        %cave load --last  # turns
        agent.reset(), agent.resume()  # turns
        %%cave Where were we, {n}? Do: len(data)  # turns
    """,
    "journal": """
        %cave log
        %cave log --all --limit 50
        %cave log {run}
        %cave log --play {run} -y
        agent.play("{run}")
        panel("sent", run="{run}"), panel("models"), complete("%cave log ")
        %cave log nowhere  # journal
        %cave log --cost  # journal
        %cave log --verify  # journal
        %cave remember --name gone The tax rate was {n} in that year
        %cave forget gone  # journal
    """,
    "memory": """
        %cave remember --name rule --tags tax --pin Invoices of batch {n} are in cents
        %cave remember --scope user --as auditor --privacy schema --with data Audit batch {n}
        agent.relate("orders.vendor{n}", "joins", "vendors.id"), agent.remember("Stock {n}")
        %cave recall refund margin
        %cave recall
        %cave recall --tags tax --as auditor  # memories
        agent.recall("vendor stock"), agent.foremost_memories(30)
        %%cave Look it up, {n}. Do: import cave_magic; len(cave_magic.recall("refund margin"))
        agent.memories()  # memories
        agent.run("Approved, {n}. Do: kept = {n}", approve=lambda step: True)
        agent.undo()
        agent.forget("rule")  # memories
    """,
    "skills": """
        %cave skills
        %cave skills check
        %cave skills trust
        %cave skills activate skill-0
        %cave skills deactivate skill-0
        agent.activate_skill("skill-0"), agent.deactivate_skill("skill-0")
        agent.skill_file("skill-0", "references/more.md")
        agent.skills(), agent.skill_notices(), agent.awaiting_trust(), agent.trust()
    """,
    "checks": 'agent.run("{n} Do: 1", check=[f"len(data) > -{i}" for i in sized])  # checks',
    "team": "%%cave {n} Do: [clerk.run('Do:' + ' 1').value for _ in range({size})]  # calls",
    "watch": "fire()  # firings",
    "rollouts": """
        cave_magic.ask_each("Do: data + 1", list(sized), **batch)  # rollouts
        cave_magic.roll_out(task, samples=size, out="{n}.jsonl", **batch)  # rollouts
    """,
    "question": 'agent.run(f"{n} {text} Do: 1")  # words',
    "reply": 'agent.run("{n}", model=ScriptedModel(text, chunk_size=4))  # words',
    "step": """agent.run("{n} Do: " + "; ".join(f"v = {i} + 1" for i in sized))  # statements""",
    "output": "%%cave {n} Do: len([print(i, 'of the rows') for i in range({size})])  # lines",
    "document": """
        %cave remember --name manual --file text.md  # words
        %%cave Refund margin, {n}? Do: 1
        %cave forget manual  # words
    """,
}
_ELSEWHERE = "agent.watch agent.serve agent.close"
"""`World` calls these, or a case does on an agent of its own."""


def untimed() -> list[str]:
    """The commands, options and members of `Agent` that no case names."""
    cases = " ".join([*CASES.values(), _ELSEWHERE])
    flags = {option.flags[-1] for command in COMMANDS.values() for option in command.options}
    members = (name for name in dir(Agent) if callable(getattr(Agent, name)) and name[0] != "_")
    wanted = [*(f"%cave {name}" for name in COMMANDS), *flags, *(f"agent.{m}" for m in members)]
    return sorted(each for each in wanted if not re.search(rf"{re.escape(each)}\b", cases))
