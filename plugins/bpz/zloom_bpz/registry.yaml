methods:
  bpz:
    stage: bpz
    summary: Bayesian template fitting, with the prior, zero points, error floors and templates fitted to the training set
    citation: Benítez 2000, ApJ 536, 571; Ilbert et al. 2009, ApJ 690, 1236
  bpz-paper:
    stage: bpz
    summary: BPZ as the DELVE paper ran it; needs no redshifts
    citation: Benítez 2000, ApJ 536, 571; Teixeira et al. 2024, arXiv:2408.15243
    settings: {fit: [], library: cww, interpolants: 8, prior: sva1, zero_point_error: 0.02, dz: 0.01}
  bpz-rail:
    stage: bpz
    summary: BPZ with RAIL's default set-up; needs no redshifts
    citation: Benítez 2000, ApJ 536, 571; Coe et al. 2006, AJ 132, 926
    settings: {fit: [], library: cwwsb, zero_point_error: 0.1, igm: false, rail_errors: true, trim: 0.005, zmax: 3, dz: 0.01}
