"""Multiple imputation of missing values by data augmentation, and the pooling of the imputations' tests."""
