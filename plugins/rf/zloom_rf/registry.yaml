methods:
  rf:
    stage: rf
    summary: A random forest on magnitudes and colours, with PDFs from the training redshifts in its leaves
    citation: Breiman 2001, Machine Learning 45, 5; Meinshausen 2006, JMLR 7, 983; Pospisil & Lee 2018, arXiv:1804.05753
