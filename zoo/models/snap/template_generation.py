"""Generates a story template with an LLM, which runs locally or on a server that the user configures.

The prompt contains the process domain, the field names and up to three example values per field.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from zoo.errors import UserError
from zoo.models.snap.templates import find_template_error

MAX_ATTEMPTS = 4
_MAX_NEW_TOKENS, _MAX_EXAMPLE_CHARACTERS = 30, 60

Messages = list[dict[str, str]]
#: Maps the messages of a conversation and the zero-based attempt index to the assistant's reply.
ChatFunction = Callable[[Messages, int], str]

_INSTRUCTION = (
    "Write a short story template about one case of the process. Use every field exactly as it is written, "
    "in its curly braces, and no other field. Do not use the example values. Answer with the template alone."
)
# An example value and the expected sentence for each field of the few-shot prompt.
_FEW_SHOT_FIELDS = {
    "mechanic": ("Ines", "The mechanic is {mechanic}."),
    "activity": ("Repair bike", "The bike shop has just done {activity}."),
    "time_since_start": ("2 days", "The job has been open for {time_since_start}."),
    "history": ("Inspect bike", "The earlier steps were {history}."),
}


def _format_prompt(domain: str, examples: Mapping[str, Sequence[str]]) -> str:
    lines = [
        f"{{{field}}}, such as: {'; '.join(value[:_MAX_EXAMPLE_CHARACTERS] for value in values)}"
        for field, values in examples.items()
    ]
    return "\n".join([f"Process: {domain}", "Fields:", *lines, _INSTRUCTION])


def generate_template_by_field(chat: ChatFunction, domain: str, examples: Mapping[str, Sequence[str]]) -> str:
    """Call `generate_template` once per field and join the sentences, since small models omit fields."""

    def generate_sentence(messages: Messages, attempt: int) -> str:
        return re.split(r"[.;\n]", chat(messages, attempt).strip())[0] + "."

    return " ".join(generate_template(generate_sentence, domain, {name: examples[name]}) for name in examples)


def generate_template(chat: ChatFunction, domain: str, examples: Mapping[str, Sequence[str]]) -> str:
    """Generate a template with exactly the fields of `examples`, which maps each to its example values.

    An invalid reply is sent back with its validation error. `UserError` is raised after `MAX_ATTEMPTS`.
    """
    messages: Messages = []
    # The few-shot prompt shows one whole template or, if one field is requested, one sentence per field.
    for fields in [list(_FEW_SHOT_FIELDS)] if len(examples) > 1 else [[name] for name in _FEW_SHOT_FIELDS]:
        prompt = _format_prompt("bike repairs", {field: [_FEW_SHOT_FIELDS[field][0]] for field in fields})
        example_response = " ".join(_FEW_SHOT_FIELDS[field][1] for field in fields)
        messages += [{"role": "user", "content": prompt}, {"role": "assistant", "content": example_response}]
    messages.append({"role": "user", "content": _format_prompt(domain, examples)})
    feedback: Messages = []
    for attempt in range(MAX_ATTEMPTS):
        template = " ".join(chat(messages + feedback, attempt).strip("` \n").split())
        error = find_template_error(template, examples, examples)
        if not error and all(template.count(f"{{{field}}}") <= 2 for field in examples):
            return template
        error = error or "it repeats a field"
        correction = f"That template is wrong: {error}. Write it again."
        feedback = [{"role": "assistant", "content": template}, {"role": "user", "content": correction}]
    raise UserError(
        f"The LLM returned no valid template in {MAX_ATTEMPTS} attempts. The last was {template[:200]!r}: "
        f"{error}. Set llm to a larger model, pass template=FILE, or omit the llm setting."
    )


@cache
def load_local_chat(name: str) -> ChatFunction:
    """Load the Hugging Face chat model `name`. It decodes greedily at attempt 0, and samples afterwards."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer, logging

    logging.disable_progress_bar()
    try:
        tokenizer = AutoTokenizer.from_pretrained(name)
        model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot load llm={name!r}: {str(error).splitlines()[0]}") from None
    if not tokenizer.chat_template:
        raise UserError(f"llm={name!r} has no chat template. Set llm to an instruction-tuned model.")

    def complete_chat(messages: Messages, attempt: int) -> str:
        torch.manual_seed(attempt)
        options = {"add_generation_prompt": True, "return_tensors": "pt", "return_dict": True}
        prompt = tokenizer.apply_chat_template(messages, **options)
        token_ids = model.generate(**prompt, max_new_tokens=_MAX_NEW_TOKENS, do_sample=bool(attempt))
        return str(tokenizer.decode(token_ids[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True))

    return complete_chat
