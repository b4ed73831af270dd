"""SmolLM2 in PyTorch with the weights of an int4 file, and with PEFT's adapters."""

from pathlib import Path

import onnx
import peft
import torch
import transformers

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
BLOCK_SIZE = 32


def quantized_values(tensor: onnx.TensorProto) -> torch.Tensor:
    """As floats, with a row for each index of the first axis."""
    values = torch.from_numpy(onnx.numpy_helper.to_array(tensor).astype("int16")).flatten(1)
    if tensor.data_type == onnx.TensorProto.UINT8:
        values = torch.stack([values & 15, values >> 4], dim=-1).flatten(1)
    return values.float()


def dequantized(
    values: onnx.TensorProto, scales: onnx.TensorProto, zero_points: onnx.TensorProto | None = None
) -> torch.Tensor:
    blocks = quantized_values(values).unflatten(1, (-1, BLOCK_SIZE))
    if zero_points is not None:
        blocks -= quantized_values(zero_points)[:, : blocks.shape[1], None]
    elif values.data_type != onnx.TensorProto.INT4:
        blocks -= 8
    return (blocks * torch.tensor(onnx.numpy_helper.to_array(scales))[..., None]).flatten(1)


def dequantized_llama(path: Path) -> transformers.PreTrainedModel:
    """The file must use its matrices in the order in which the model declares them."""
    model = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32)
    # The file quantizes the table and the head apart.
    model.config.tie_word_embeddings = False
    graph = onnx.load(path).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    nodes = [node for node in graph.node if node.op_type in {"GatherBlockQuantized", "MatMulNBits"}]
    kinds = (torch.nn.Embedding, torch.nn.Linear)
    layers = [layer for layer in model.modules() if isinstance(layer, kinds)]
    for layer, node in zip(layers, nodes, strict=True):
        weights = dequantized(*(constants[name] for name in node.input if name in constants))
        layer.weight = torch.nn.Parameter(weights)
    return model


def with_adapters(model: transformers.PreTrainedModel, rank: int, alpha: int) -> peft.PeftModel:
    """On every matrix product, the head too."""
    names = [name for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear)]
    targets = sorted({name.rpartition(".")[2] for name in names})
    config = peft.LoraConfig(r=rank, lora_alpha=alpha, target_modules=targets)
    return peft.get_peft_model(model, config)


def take_step(
    model: peft.PeftModel, optimizer: torch.optim.Optimizer, tokens: torch.Tensor
) -> float:
    """Each of `tokens` but the last is an input, and each but the first is a label."""
    optimizer.zero_grad()
    logits = model(tokens[None, :-1], use_cache=False).logits[0]
    loss = torch.nn.functional.cross_entropy(logits, tokens[1:])
    loss.backward()
    optimizer.step()
    return float(loss.item())


def last_logits(model: peft.PeftModel, tokens: torch.Tensor) -> torch.Tensor:
    with torch.no_grad():
        return model(tokens[None]).logits[0, -1]
