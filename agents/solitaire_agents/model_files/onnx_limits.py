"""What an `.onnx` file may ask of the machine. A file of 300 bytes can loop for ever, or fill the memory."""

import math
import queue
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

from solitaire_core.errors import InputError

MAX_BYTES = 2**28
MAX_WORKING_BYTES = 2**30
MAX_NODES = 100_000
MAX_SECONDS = 10
ROWS_A_CALL = 512


def messages_in(message: Any) -> Iterator[Any]:
    """A protobuf message and all that it holds, subgraphs and functions included."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from messages_in(part)


def check_graph(model: Any) -> None:
    """Refuse what would reach outside the file, or swell as it is loaded."""
    import onnx

    numbers = 0
    for each in messages_in(model):
        if isinstance(each, onnx.TensorProto) and (each.data_location or each.external_data):
            raise InputError("it has external data, in other files. Export it with external_data=False")
        if isinstance(each, onnx.SparseTensorProto):  # onnxruntime makes it dense, at up to 8 bytes a number.
            numbers += 8 * abs(math.prod(each.dims))
        elif isinstance(each, onnx.TensorProto):
            numbers += abs(math.prod(each.dims))
    if numbers > MAX_BYTES:
        raise InputError(f"its tensors would take more than the limit of {MAX_BYTES >> 20} MiB")
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}

    @cache
    def nodes_of_function(key: tuple[str, str, str]) -> int:
        return nodes_of(functions[key]) if key in functions else 1

    def nodes_of(graph: Any) -> int:
        nodes = [each for each in messages_in(graph) if isinstance(each, onnx.NodeProto)]
        return sum(nodes_of_function((node.domain, node.op_type, node.overload)) for node in nodes)

    if nodes_of(model.graph) > MAX_NODES:
        raise InputError(f"it has more than the limit of {MAX_NODES:,} nodes")


def limited_session(content: bytes) -> Any:
    import onnxruntime

    _register_arena()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Its errors come as exceptions too.
    options.add_session_config_entry("session.load_model_format", "ONNX")  # as `check_graph` read it
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    # Constants would be folded outside the arena, and with no way to stop it.
    return onnxruntime.InferenceSession(
        content, options, ["CPUExecutionProvider"], disabled_optimizers={"ConstantFolding"}
    )


@cache
def _register_arena() -> None:
    """Only sessions that ask for it use it, so the user's own are left alone."""
    import onnxruntime

    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, onnxruntime.OrtMemType.DEFAULT)
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({"max_mem": MAX_WORKING_BYTES}))


def run_limited(session: Any, outputs: list[str], inputs: dict[str, Any]) -> list[Any]:
    """The graph runs in another thread, so that this one can heed the time limit and Ctrl-C."""
    import onnxruntime

    options = onnxruntime.RunOptions()
    options.log_severity_level = 4
    answers = queue.SimpleQueue[Any]()

    def run() -> None:
        try:
            answers.put(session.run(outputs, inputs, options))
        except Exception as error:
            answers.put(error)

    worker = threading.Thread(target=run, daemon=True)
    worker.start()
    try:
        answer = answers.get(timeout=MAX_SECONDS)
    except queue.Empty:
        raise InputError(f"it takes more than the limit of {MAX_SECONDS} seconds for one batch of moves") from None
    finally:
        options.terminate = True
        worker.join(1)
    if not isinstance(answer, Exception):
        return list(answer)
    if "Available memory of" in str(answer):
        raise InputError(f"it needs more than the limit of {MAX_WORKING_BYTES >> 20:,} MiB of working memory")
    raise InputError(f"onnxruntime could not run it ({answer})") from answer
