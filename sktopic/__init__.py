"""Fast topic models for scikit-learn."""

from sktopic._corpus import Corpus
from sktopic._lsa import LSA
from sktopic._vectorizer import CorpusVectorizer

__all__ = ["LSA", "Corpus", "CorpusVectorizer"]
__version__ = "0.1.0"
