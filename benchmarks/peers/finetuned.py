"""The usual strong baseline: a transformer fine-tuned with plain `transformers`."""

import numpy as np
import torch
from tqdm import tqdm
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

from benchmarks.datasets import Pages
from wikityper.extractors.encoder import DEFAULT_MODEL
from wikityper.extractors.runtime import Runtime

MIN_STEPS = 800
BATCH_SIZE = 32
HEAD_LEARNING_RATE = 1e-3


def finetuned(
    pages: Pages,
    layers: int = 12,
    max_tokens: int = 64,
    epochs: int = 3,
    learning_rate: float = 1e-4,
    dropout: float = 0.1,
    mean_pooling: bool = False,
) -> np.ndarray:
    """A model cut to its lower layers needs `mean_pooling`: their first token knows little."""
    torch.manual_seed(0)
    runtime = Runtime.choose()
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    model = AutoModelForSequenceClassification.from_pretrained(
        DEFAULT_MODEL,
        num_labels=len(pages.taxonomy),
        num_hidden_layers=layers,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=dropout,
    ).to(runtime.device)
    # A fixed vocabulary keeps the languages without labels in line with the others.
    model.get_input_embeddings().requires_grad_(False)

    def logits(rows: np.ndarray) -> torch.Tensor:
        texts = [pages.texts[row][: 10 * max_tokens] for row in rows]
        batch = tokenizer(
            texts, truncation=True, max_length=max_tokens, padding=True, return_tensors="pt"
        )
        with runtime.autocast():
            if not mean_pooling:
                return model(**batch.to(runtime.device)).logits.float()
            states = model.base_model(**batch.to(runtime.device)).last_hidden_state
            mask = batch["attention_mask"][..., None]
            return model.classifier((states * mask).sum(1) / mask.sum(1)).float()

    known, random = pages.known, np.random.default_rng(0)
    count = max(epochs * len(known), MIN_STEPS * BATCH_SIZE)
    order = np.concatenate([random.permutation(known) for _ in range(count // len(known) + 1)])
    batches = np.array_split(order[:count], count // BATCH_SIZE)
    groups = [
        {"params": model.base_model.parameters(), "lr": learning_rate},
        {"params": model.classifier.parameters(), "lr": HEAD_LEARNING_RATE},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))
    model.train()
    for rows in tqdm(batches, "fine-tuning", mininterval=30):
        targets = torch.from_numpy(pages.targets(rows)).float().to(runtime.device)
        shares = targets / targets.sum(1, keepdim=True)
        torch.nn.functional.cross_entropy(logits(rows), shares).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    model.eval()
    with torch.inference_mode():
        parts = np.array_split(pages.test, len(pages.test) // BATCH_SIZE)
        best = torch.cat([logits(rows).argmax(1) for rows in parts]).cpu().numpy()
    return np.eye(len(pages.taxonomy), dtype=bool)[best]
