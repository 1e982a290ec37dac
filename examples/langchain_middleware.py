"""LangChain's `create_agent`, attuning before each model call. Run `attune serve` first."""

from collections.abc import Callable

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, ModelResponse, wrap_model_call
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import convert_to_messages

import attune
from attune.adapters.langgraph import attune_node

# A real model goes here, such as langchain.chat_models.init_chat_model("provider:model").
model: BaseChatModel = FakeListChatModel(responses=["It fails on Safari."])

with attune.sync.connect() as field:
    tester = field.register(id="tester", role="tester")
    tester.record(type="observation", content="Login fails on Safari.", intent={"purpose": "Report a bug"})
    node = attune_node(field.register(id="assistant", role="assistant"))

    @wrap_model_call
    def attuned(request: ModelRequest, call_model: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        messages = convert_to_messages(node.invoke(request.state)["llm_input_messages"])
        print("The model is given:", *(each.text for each in messages), sep="\n")
        return call_model(request.override(messages=messages))

    state = create_agent(model, middleware=[attuned]).invoke({"messages": [("user", "Why can nobody log in?")]})
    print("The history holds:", [each.type for each in state["messages"]])
