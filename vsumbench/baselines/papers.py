"""The papers behind the models, and behind the other methods on the shipped boards. They need no torch.

Each field was read in the paper itself, in another paper's references or in the authors' repository. Where only the
repository was at hand, the entry is a `misc` without authors, and `cite` says that it is incomplete.
"""

from vsumbench.core.spec import Citation, dataset_spec

AAAI = "Proceedings of the AAAI Conference on Artificial Intelligence"
APOSTOLIDIS = "Apostolidis, E. and Adamantidou, E. and Metsai, A. I. and Mezaris, V. and Patras, I."


def _in_proceedings(key: str, author: str, title: str, booktitle: str, year: int, **more: str) -> Citation:
    fields = {"author": author, "title": title, "booktitle": booktitle, **more, "year": str(year)}
    return Citation("inproceedings", key, fields)


def _article(key: str, author: str, title: str, journal: str, year: int, **more: str) -> Citation:
    return Citation("article", key, {"author": author, "title": title, "journal": journal, **more, "year": str(year)})


_PAPERS = {
    "ac-sum-gan": _article(
        "apostolidis2020acsumgan",
        APOSTOLIDIS,
        "AC-SUM-GAN: Connecting actor-critic and generative adversarial networks for unsupervised video summarization",
        "IEEE Transactions on Circuits and Systems for Video Technology",
        2020,
        volume="31",
        number="8",
        pages="3278--3292",
    ),
    "ca-sum": Citation("misc", "ca-sum", {"title": "CA-SUM"}),
    "csnet": _in_proceedings(
        "jung2019csnet",
        "Yunjae Jung and Donghyeon Cho and Dahun Kim and Sanghyun Woo and In So Kweon",
        "Discriminative feature learning for unsupervised video summarization",
        AAAI,
        2019,
        volume="33",
        pages="8537--8544",
    ),
    "csta": Citation("misc", "csta", {"title": "CSTA", "year": "2024", "url": "https://github.com/thswodnjs3/CSTA"}),
    "ctvsum": Citation(
        "misc", "ctvsum", {"title": "CTVSUM", "year": "2023", "url": "https://github.com/pangzss/pytorch-CTVSUM"}
    ),
    "ddpm": _in_proceedings(
        "shang2025ddpm",
        "Zirui Shang and Yubo Zhu and Hongxi Li and Shuo Yang and Xinxiao Wu",
        "Video Summarization using Denoising Diffusion Probabilistic Model",
        AAAI,
        2025,
    ),
    "dr-dsn": _in_proceedings(
        "zhou2018drdsn",
        "Kaiyang Zhou and Yu Qiao and Tao Xiang",
        "Deep reinforcement learning for unsupervised video summarization with diversity-representativeness reward",
        AAAI,
        2018,
        volume="32",
    ),
    "dsnet": _article(
        "zhu2020dsnet",
        "Zhu, W. and Lu, J. and Li, J. and Zhou, J.",
        "DSNet: A flexible detect-to-summarize network for video summarization",
        "IEEE Transactions on Image Processing",
        2020,
        volume="30",
        pages="948--962",
    ),
    "h-rnn": _in_proceedings(
        "zhao2017hrnn",
        "Bin Zhao and Xuelong Li and Xiaoqiang Lu",
        "Hierarchical recurrent neural network for video summarization",
        "Proceedings of the 25th ACM International Conference on Multimedia",
        2017,
        pages="863--871",
    ),
    "pgl-sum": Citation("misc", "pgl-sum", {"title": "PGL-SUM", "url": "https://github.com/e-apostolidis/PGL-SUM"}),
    "sspvs": _in_proceedings(
        "li2023sspvs",
        "Haopeng Li and Qiuhong Ke and Mingming Gong and Drummond, T.",
        "Progressive video summarization via multimodal self-supervised learning",
        "Proceedings of the IEEE/CVF Winter Conference on Applications of Computer Vision",
        2023,
        pages="5584--5593",
    ),
    "sum-gan-aae": _in_proceedings(
        "apostolidis2020sumganaae",
        APOSTOLIDIS,
        "Unsupervised video summarization via attention-driven adversarial learning",
        "Proceedings of the International Conference on MultiMedia Modeling",
        2020,
        pages="492--504",
    ),
    "transformer": _article(
        "vaswani2017attention",
        "Ashish Vaswani and Noam Shazeer and Niki Parmar and Jakob Uszkoreit and Llion Jones and Aidan N Gomez and "
        "Łukasz Kaiser and Illia Polosukhin",
        "Attention is all you need",
        "Advances in Neural Information Processing Systems",
        2017,
        volume="30",
        pages="5998--6008",
    ),
    "vasnet": _in_proceedings(
        "fajtl2018vasnet",
        "Jiri Fajtl and Hajar Sadeghi Sokeh and Vasileios Argyriou and Dorothy Monekosso and Paolo Remagnino",
        "Summarizing videos with attention",
        "Asian Conference on Computer Vision",
        2018,
        pages="39--54",
    ),
    "vslstm": _in_proceedings(
        "zhang2016vslstm",
        "Ke Zhang and Wei-Lun Chao and Fei Sha and Kristen Grauman",
        "Video summarization with long short-term memory",
        "European Conference on Computer Vision",
        2016,
        pages="766--782",
    ),
}
VARIANT_OF = {"sspvs-text": "sspvs", "pgl-sum-mrhisum": "pgl-sum", "vasnet-mrhisum": "vasnet"}
METHODS = (*_PAPERS, *VARIANT_OF)


def method_papers(name: str) -> list[Citation]:
    """Empty for a method that has no paper, such as `ridge`, and for an unknown one."""
    name = VARIANT_OF.get(name, name)
    if name == "sspvs":
        # The model follows the paper's earlier version, which is also the one that describes YTVT.
        return [*filter(None, [dataset_spec("ytvt").citation]), _PAPERS["sspvs"]]
    return [_PAPERS[name]] if name in _PAPERS else []
