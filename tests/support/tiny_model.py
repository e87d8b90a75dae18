"""Image models with seeded random weights, for tests that have no network. They tell colours apart."""


def save_tiny_model(folder, seed=0):
    """A 16-wide Hugging Face ResNet. Give the folder as `--extractor`."""
    import torch
    from transformers import ConvNextImageProcessor, ResNetConfig, ResNetModel

    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = ResNetModel(ResNetConfig(embedding_size=16, hidden_sizes=[16], depths=[1], layer_type="basic"))
    model.save_pretrained(folder)
    ConvNextImageProcessor(size={"shortest_edge": 16}, crop_pct=1.0).save_pretrained(folder)
    return folder
