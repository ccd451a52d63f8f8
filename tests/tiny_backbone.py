"""A tiny real image network."""

from wikityper.extractors.runtime import seeded


def write_backbone(folder):
    """A four-block ResNet with random weights, for pictures of 64 by 64, in timm's hub layout."""
    import timm

    with seeded(0):
        model = timm.create_model(
            "test_resnet", zero_init_last=False, pretrained_cfg_overlay={"input_size": (3, 64, 64)}
        )
    timm.models.save_for_hf(model, folder, safe_serialization=True)
    return folder
