// Every distribution and link. Each is known to the host and the device by its line here, and
// neither side compiles until it has defined it.
DISTRIBUTION(Gaussian)
DISTRIBUTION(Binomial)
DISTRIBUTION(Poisson)
DISTRIBUTION(Gamma)
LINK(Identity)
LINK(Log)
LINK(Logit)
