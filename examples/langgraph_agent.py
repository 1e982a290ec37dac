"""A LangGraph assistant that attunes before each answer, and keeps what users tell it. Run `attune serve` first."""

from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

import attune
from attune.adapters.langgraph import AttunedState, AttuneStore, attune_node

# A real model goes here, such as langchain.chat_models.init_chat_model("provider:model").
model: BaseChatModel = FakeListChatModel(responses=["Start in Germany: that market is growing 23% a year."])


@dataclass
class User:
    id: str


def answer(state: AttunedState, runtime: Runtime[User]) -> dict[str, Any]:
    assert runtime.store
    namespace, question = ("users", runtime.context.id), state["messages"][-1].text
    earlier = [item.value["text"] for item in runtime.store.search(namespace, query=question, limit=3)]
    runtime.store.put(namespace, uuid4().hex, {"text": question})
    prompt = [("system", f"This user said earlier: {earlier}"), *state["llm_input_messages"]]
    return {"messages": [model.invoke(prompt)]}


with attune.sync.connect() as field:
    researcher = field.register(id="researcher", role="researcher")
    researcher.record(
        type="finding",
        content="The German market is growing 23% a year.",
        intent={"purpose": "Size the market for the launch"},
        confidence={"score": 0.8, "reasoning": "Two reports agree"},
    )

    assistant = field.register(id="assistant", role="assistant")
    store = AttuneStore(assistant, share=[("team",)])
    builder = StateGraph(AttunedState, context_schema=User)
    builder.add_node("attune", attune_node(assistant, max_tokens=1000))
    builder.add_node("answer", answer)
    graph = builder.add_edge(START, "attune").add_edge("attune", "answer").compile(store=store)

    question: Any = {"messages": [("user", "Which market should we launch in?")]}
    state = graph.invoke(question, context=User("user-1"))
    print("The model was given:", state["llm_input_messages"][0]["content"])
    print("It answered:", state["messages"][-1].text)

    # Other agents attune to what is under ("team",), and never to what is under ("users",).
    store.put(("team", "launch"), "market", {"plan": "We launch in Germany first."})
    for entry in researcher.attune(context_hint="Where do we launch?").record:
        print("The researcher is told:", entry.memory_unit.content)
