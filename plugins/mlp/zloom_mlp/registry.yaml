methods:
  mlp:
    stage: mlp
    summary: A fully connected network on magnitudes and colours, with a PDF fitted to its errors on held-out galaxies
    citation: Teixeira et al. 2024, arXiv:2408.15243; Henghes et al. 2021, MNRAS 505, 4847
