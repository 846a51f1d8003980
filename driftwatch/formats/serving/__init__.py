"""Serving logs. A format is one small module that says where a response's rows are, listed here."""

from driftwatch.formats.serving.huggingface import HuggingFace
from driftwatch.formats.serving.kserve import KServe
from driftwatch.formats.serving.response import ResponseReader
from driftwatch.formats.serving.sagemaker import SageMaker
from driftwatch.formats.serving.seldon import Seldon
from driftwatch.formats.serving.tf_serving import TfServing

READERS: dict[str, type[ResponseReader]] = {
    "kserve": KServe,
    "seldon": Seldon,
    "sagemaker": SageMaker,
    "tf-serving": TfServing,
    "mlflow": ResponseReader,
    "huggingface": HuggingFace,
}
