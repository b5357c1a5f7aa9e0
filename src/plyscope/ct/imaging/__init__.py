"""Operations on images and masks that know nothing of scans or models."""
