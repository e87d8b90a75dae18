import functools
import hashlib
import os
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torchvision.models import GoogLeNet_Weights, googlenet

import vsumbench as vb
from support.hub import fetch_model
from support.tiny_model import save_tiny_model
from support.videos import COLOURS, write_video
from vsumbench.builders.extractors import Extraction
from vsumbench.builders.extractors.recipe import load_extractor, make_recipe, recipe_digest, trusted_name
from vsumbench.builders.folder import build_folder


@pytest.fixture(autouse=True)
def empty_torch_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))


@pytest.fixture(scope="module")
def network():
    """Set up as torchvision does for its published weights, but with random ones."""
    torch.manual_seed(0)
    network = googlenet(aux_logits=True, transform_input=True, init_weights=False)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    return network.eval()


@pytest.fixture(scope="module")
def weights(network, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "googlenet.pth"
    torch.save(network.state_dict(), path, _use_new_zipfile_serialization=False)
    return path


def test_googlenet_gives_pool5_of_the_weights_file(cli, tmp_path, network, weights):
    path = write_video(tmp_path / "a.mp4", 10, size=(64, 48))
    cli("build", "folder", tmp_path, "--name", "mine", "--weights", weights, "--workers", 1)
    features = vb.load("mine").features()
    assert (features.name, features.width, features.recipe["sampling"]) == ("googlenet-torchvision", 1024, {"fps": 2})

    with av.open(path) as container:
        images = [frame.to_image() for frame in container.decode(video=0)][::5]
    pooled = []
    with network.avgpool.register_forward_hook(lambda _, __, out: pooled.append(out)), torch.no_grad():
        network(torch.stack([GoogLeNet_Weights.IMAGENET1K_V1.transforms()(image) for image in images]))
    np.testing.assert_allclose(features["a"], pooled[0].flatten(1), rtol=1e-3, atol=1e-4)
    assert not np.allclose(*features["a"], rtol=0.01)

    save_file(network.state_dict(), tmp_path / "same.safetensors")
    assert make_recipe(Extraction(weights=tmp_path / "same.safetensors")) == features.recipe


def test_without_weights_nothing_is_extracted(cli, clips):
    assert "--weights" in cli("build", "folder", clips, "--name", "mine", code=2).err
    assert "mine" not in cli("data", "list").out


def test_the_download_is_checked_against_the_hash_in_its_name(weights, monkeypatch):
    right = weights.with_name(f"googlenet-{hashlib.sha256(weights.read_bytes()).hexdigest()[:8]}.pth")
    wrong = weights.with_name("googlenet-00000000.pth")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=weights.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def download(copy):
            os.link(weights, copy)
            monkeypatch.setattr(
                "vsumbench.builders.extractors.googlenet.URL", f"http://127.0.0.1:{server.server_port}/{copy.name}"
            )
            monkeypatch.delenv("VSUMBENCH_OFFLINE", raising=False)
            return make_recipe(Extraction())

        with pytest.raises(vb.MissingDataError, match="invalid hash"):
            download(wrong)
        assert download(right) == make_recipe(Extraction(weights=weights))
        server.shutdown()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_weights_file_is_never_run_and_must_be_whole(tmp_path):
    torch.save({"conv1.conv.weight": Trap(tmp_path / "ran")}, tmp_path / "trap.pth")
    with pytest.raises(vb.InputError, match="more than tensors"):
        load_extractor(Extraction(weights=tmp_path / "trap.pth"))
    assert not (tmp_path / "ran").exists()
    torch.save({"conv1.conv.weight": torch.zeros(64, 3, 7, 7)}, tmp_path / "part.pth")
    with pytest.raises(vb.InputError, match=r"lacks conv1\.bn\.weight"):
        load_extractor(Extraction(weights=tmp_path / "part.pth"))


SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
PATCHES = SMALL | {"image_size": 16, "patch_size": 8}
PICTURES = list(np.random.default_rng(0).integers(0, 256, (2, 30, 40, 3), np.uint8))


def embedded(name):
    model = load_extractor(Extraction(str(name)))
    return model.embed(list(map(model.prepare, PICTURES)), "cpu")


def test_a_timm_model_gives_what_timm_gives(monkeypatch):
    import timm
    from PIL import Image

    fetch_model(name := "timm/resnet18.a1_in1k")
    monkeypatch.delenv("VSUMBENCH_OFFLINE")  # for Hugging Face alone
    network = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    expected = network(torch.stack([transform(Image.fromarray(picture)) for picture in PICTURES]))
    assert torch.allclose(embedded(name), expected, atol=1e-4)


def test_a_masked_autoencoder_hides_no_patch(tmp_path):
    decoder = {f"decoder_{name}": value for name, value in SMALL.items()}
    network = transformers.ViTMAEForPreTraining(transformers.ViTMAEConfig(**PATCHES, **decoder, initializer_range=0.5))
    network.save_pretrained(tmp_path)
    (processor := transformers.ViTImageProcessor(size={"height": 16, "width": 16})).save_pretrained(tmp_path)
    network.eval().config.mask_ratio = 0.0
    expected = network.vit(**processor(PICTURES, return_tensors="pt")).last_hidden_state[:, 0]
    assert torch.allclose(embedded(tmp_path), expected, atol=1e-4)


def test_siglip_naflex_gets_its_patches_and_their_shape(tmp_path):
    config = transformers.Siglip2Config(text_config=SMALL, vision_config=SMALL | {"patch_size": 4, "num_patches": 16})
    (network := transformers.Siglip2Model(config).eval()).save_pretrained(tmp_path)
    (processor := transformers.Siglip2ImageProcessor(patch_size=4, max_num_patches=16)).save_pretrained(tmp_path)
    expected = network.get_image_features(**processor(PICTURES, return_tensors="pt")).pooler_output
    assert torch.allclose(embedded(tmp_path), expected, atol=1e-4)


def test_a_blip_captioner_gives_its_vision_models_output(tmp_path):
    config = transformers.BlipConfig(text_config=SMALL, vision_config=PATCHES | {"initializer_range": 0.5})
    (network := transformers.BlipForConditionalGeneration(config).eval()).save_pretrained(tmp_path)
    (processor := transformers.BlipImageProcessor(size={"height": 16, "width": 16})).save_pretrained(tmp_path)
    expected = network.vision_model(**processor(PICTURES, return_tensors="pt")).pooler_output
    assert torch.allclose(embedded(tmp_path), expected, atol=1e-4) and not torch.allclose(*expected, atol=1e-3)


OWN = """
import vsumbench as vb

class Colours(vb.Extractor):
    def embed(self, pictures):
        return [picture[16, 24] / SCALE for picture in pictures]

SCALE = 1
"""


def test_an_extractor_in_a_file_is_known_by_its_code(cli, clips, tmp_path):
    (file := tmp_path / "colours.py").write_text(OWN)
    command = ["build", "folder", clips, "--name", "mine", "--extractor", f"{file}:Colours", "--workers", 1]
    cli(*command)
    features = vb.load("mine").features("colours")
    assert features["a"][[0, 10]] == pytest.approx(np.array(COLOURS[:2]), abs=4)
    assert "settled 3 of 3" in cli(*command).err and str(tmp_path) not in str(features.recipe)
    with pytest.raises(vb.InputError, match="own extractor"):
        trusted_name(dict(features.recipe), "model")
    file.write_text(OWN.replace("SCALE = 1", "SCALE = 255"))
    assert "other features named 'colours'" in cli(*command, code=2).err
    cli(*command, "--replace")
    assert vb.load("mine").features("colours")["a"].max() < 1


def test_an_extractors_instance_is_known_by_its_attributes_and_version(clips):
    class Projected(vb.Extractor):
        def __init__(self, seed, version="1", **more):
            torch.manual_seed(seed)
            self.layers = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Dropout())
            vars(self).update(more, version=version)

        def prepare(self, picture):
            return torch.tensor(picture.mean((0, 1)), dtype=torch.float32)

        def embed(self, pictures):
            return self.layers(torch.stack(pictures).to(self.device))

    kinds = [Projected(0), Projected(0), Projected(1), Projected(0, "2"), Projected(0, size=[1])]
    digests = [recipe_digest(make_recipe(Extraction(kind))) for kind in kinds]
    assert digests[0] == digests[1] and len(set(digests)) == 4
    with pytest.raises(vb.InputError, match='version = "1"'):
        make_recipe(Extraction(Projected(0, None)))
    build_folder(clips, "mine", extraction=Extraction(kinds[0]))
    assert vb.load("mine").features("projected")["a"].all()
    kinds[2].embed = lambda pictures: np.zeros(len(pictures))
    with pytest.raises(vb.InputError, match=r"a row of numbers for each picture.*\(4,\)"):
        build_folder(clips, "other", extraction=Extraction(kinds[2]))


def test_a_classifier_without_a_pooler_gives_its_class_token(tmp_path):
    classifier = transformers.ViTForImageClassification(transformers.ViTConfig(**PATCHES)).eval()
    classifier.save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(tmp_path)
    extractor, pixels = load_extractor(Extraction(str(tmp_path))), torch.randn(2, 3, 16, 16)
    found = extractor.embed([{"pixel_values": pixels}], "cpu")
    assert torch.allclose(found, classifier.vit(pixels).last_hidden_state[:, 0], atol=1e-6)
    first = extractor.facts["weights"]
    (tmp_path / "touched").touch()
    assert make_recipe(Extraction(str(tmp_path)))["weights"] == first


def test_clip_gives_its_image_embedding(tmp_path):
    config = transformers.CLIPConfig(text_config=SMALL, vision_config=PATCHES, projection_dim=5)
    transformers.CLIPModel(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(tmp_path)
    assert embedded(tmp_path).shape == (2, 5)


def test_a_model_with_missing_weights_or_none_is_refused(tmp_path):
    path = save_tiny_model(tmp_path) / "model.safetensors"
    kept = {name: tensor.clone() for name, tensor in load_file(path).items() if "embedder.convolution" not in name}
    save_file(kept, path, {"format": "pt"})
    with pytest.raises(vb.InputError, match="would be random"):
        load_extractor(Extraction(str(tmp_path)))
    with pytest.raises(vb.InputError, match="VSUMBENCH_OFFLINE"):
        load_extractor(Extraction("googlnet"))


def test_dinov2_finds_the_cuts_of_a_real_video(data, tmp_path, monkeypatch):
    fetch_model("facebook/dinov2-small")
    monkeypatch.delenv("VSUMBENCH_OFFLINE")  # for Hugging Face alone
    (tmp_path / "bikes.mp4").symlink_to(data / "videos" / "bikes.mp4")
    build_folder(tmp_path, "bikes", extraction=Extraction("facebook/dinov2-small", every=5, shots="auto"))
    bikes = vb.load("bikes")
    # Each cut shows at the first sampled frame from it on. The penalty also divides shots in which much moves.
    found, cuts = bikes["bikes"].shots[1:, 0].tolist(), [30, 76, 137, 187, 242]
    assert {cut + -cut % 5 for cut in cuts} <= set(found) and len(found) <= 2 * len(cuts)
    assert bikes.features("dinov2-small")["bikes"].shape == (50, 384)


def test_bfloat16_and_shrunk_frames_are_in_the_recipe_and_change_the_features_little(clips, model, monkeypatch):
    from vsumbench.modeling import devices

    def built(name, **options):
        vb.build_folder(clips, name, extraction=vb.Extraction(str(model), **options))
        return vb.load(name).features()

    monkeypatch.setattr(devices, "has_bfloat16", lambda device: False)
    full, shrunk = built("full", precision="auto"), built("shrunk", longest_side=24)
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: True)
    halved = built("halved", precision="auto")
    assert [each.recipe.get("precision") for each in (full, shrunk, halved)] == [None, None, "bfloat16"]
    for other in (shrunk, halved):
        assert 0 < np.linalg.norm(other["a"] - full["a"]) < 0.1 * np.linalg.norm(full["a"])
    with pytest.raises(vb.InputError, match="has other features"):
        built("full", precision="bfloat16")
