{
    global: p*_; Cp*; inlay_p*_; inlay_Cp*; inlay_pblas_*;
    local: *;
};
