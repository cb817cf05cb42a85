methods:
  ae:
    stage: ae
    summary: Compresses any PDFs to a few rounded latent numbers, with a network trained on the PDFs themselves.
    citation: After Teixeira et al. 2024, arXiv:2408.15243
    extra: ae
  ae-paper:
    stage: ae-paper
    summary: The DELVE paper's autoencoder, from a mixture's 60 parameters to 10 numbers.
    citation: Teixeira et al. 2024, arXiv:2408.15243
    extra: ae
