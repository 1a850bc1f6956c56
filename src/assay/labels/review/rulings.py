from assay.labels.review.driver import publish_review as publish_review
