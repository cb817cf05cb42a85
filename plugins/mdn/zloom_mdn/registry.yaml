methods:
  mdn:
    stage: mdn
    summary: A small ensemble of mixture density networks that sets its own regularisation; for any bands
    citation: Bishop 1994, Mixture Density Networks; Lakshminarayanan, Pritzel & Blundell 2017, arXiv:1612.01474
    extra: mdn
