from assay.masking import SHORTEST_KEY as SHORTEST_KEY
from assay.masking import Secrets as Secrets
