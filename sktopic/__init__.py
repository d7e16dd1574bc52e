"""Fast topic models for scikit-learn."""

from sktopic._author_topic import AuthorTopic
from sktopic._corpus import Corpus
from sktopic._lda import LDA
lazy from sktopic._dmr import DMR
lazy from sktopic._lsa import LSA
lazy from sktopic._vectorizer import CorpusVectorizer

__all__ = ["DMR", "LDA", "AuthorTopic", "LSA", "Corpus", "CorpusVectorizer"]
__version__ = "0.4.0"
