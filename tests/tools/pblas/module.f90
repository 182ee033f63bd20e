! Level 3 through the Fortran module, on a row of ranks that count backwards.
program module_user
    use mpi
    use inlay
    implicit none
    integer, parameter :: n = 200
    integer :: error, rank, ranks, backwards, i
    type(c_ptr) :: context
    type(inlay_gemm_desc) :: desc
    type(inlay_matrix) :: whole
    type(inlay_statistics) :: statistics
    type(inlay_device_statistics) :: cpu
    complex(c_double_complex), allocatable, target :: a(:, :), c(:, :)

    call refused(inlay_open_mpi(MPI_COMM_WORLD, context), 'MPI is not running')
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, backwards, error)
    call MPI_Comm_rank(backwards, rank, error)
    call check(inlay_open_mpi(backwards, context))

    ! Column j of A holds j i, so the element (r, j) of A^H A is n r j.
    whole = inlay_matrix(type=INLAY_COMPLEX_DOUBLE, rows=n, columns=n, block_columns=1, &
                         grid_columns=ranks)
    allocate (a(inlay_local_rows(whole, rank), inlay_local_columns(whole, rank)))
    do i = 1, size(a, 2)
        a(:, i) = cmplx(0, (i - 1) * ranks + rank + 1, c_double)
    end do
    c = a
    desc = inlay_gemm_desc(transpose_a=INLAY_CONJUGATE_TRANSPOSE, alpha=(0, 2), beta=3, &
                           a=whole, b=whole, c=whole)
    desc%a%local = c_loc(a)
    desc%b%local = c_loc(a)
    call refused(inlay_gemm(context, desc), 'C has no array')
    whole%local = c_loc(c)
    call check(inlay_submatrix(whole, rank, 0_c_int64_t, 0_c_int64_t, whole%rows, whole%columns, &
                               desc%c))
    call check(inlay_gemm(context, desc))
    do i = 1, n
        if (.not. all(c(i, :) == (2 * n * i + 3) * a(i, :))) error stop 'the result is wrong'
    end do

    call check_the_other_routines()

    call check(inlay_trim(context))
    call check(inlay_get_statistics(context, statistics))
    call check(inlay_get_device_statistics(context, 0, cpu))
    if (statistics%bytes_sent < 16 * n .or. cpu%lost) error stop 'the statistics are wrong'
    call refused(inlay_get_device_statistics(context, inlay_device_count(context), cpu), 'no device')
    call check(inlay_close(context))
    call MPI_Finalize(error)

contains

    ! The upper triangle U is all ones, and so the element (r, j) of G = U^H U is min(r, j).
    subroutine check_the_other_routines()
        complex(c_double_complex), allocatable, target :: u(:, :), g(:, :), x(:, :)
        integer :: r(n, size(a, 2)), j(n, size(a, 2))
        type(inlay_matrix) :: mu, mg, mx
        type(inlay_symm_desc) :: symm
        type(inlay_syrk_desc) :: syrk
        type(inlay_syr2k_desc) :: syr2k
        type(inlay_triangular_desc) :: triangular
        integer(c_int64_t) :: minor
        type(inlay_status) :: singular
        integer :: k
        r = spread([(k, k=1, n)], 2, size(a, 2))
        j = nint(aimag(a))
        allocate (u, g, x, mold=a)
        u = merge(1, 0, r <= j)
        g = 0
        mu = whole
        mg = whole
        mx = whole
        mu%local = c_loc(u)
        mg%local = c_loc(g)
        mx%local = c_loc(x)

        syrk = inlay_syrk_desc(INLAY_UPPER, INLAY_TRANSPOSE, alpha=1, beta=1, a=mu, c=mg)
        syr2k = inlay_syr2k_desc(INLAY_UPPER, INLAY_TRANSPOSE, alpha=1, beta=1, a=mu, b=mu, c=mg)
        call check(inlay_syrk(context, syrk))
        call check(inlay_syr2k(context, syr2k))
        syrk%transpose = INLAY_CONJUGATE_TRANSPOSE
        syr2k%transpose = INLAY_CONJUGATE_TRANSPOSE
        syr2k%alpha = (0, 1) ! whose two terms cancel
        call check(inlay_herk(context, syrk))
        call check(inlay_her2k(context, syr2k))
        if (.not. all(g == 4 * r * u)) error stop 'a rank update is wrong'
        call check(inlay_potrf(context, inlay_potrf_desc(INLAY_UPPER, mg), minor))
        if (minor /= 0 .or. .not. all(g == 2 * u)) error stop 'the factor is wrong'

        ! As a symmetric matrix, that factor is all twos.
        symm = inlay_symm_desc(INLAY_LEFT, INLAY_UPPER, alpha=1, a=mg, b=mu, c=mx)
        call check(inlay_symm(context, symm))
        symm%beta = 1
        call check(inlay_hemm(context, symm))
        if (.not. all(x == 4 * j)) error stop 'a symmetric product is wrong'
        triangular = inlay_triangular_desc(INLAY_RIGHT, INLAY_UPPER, alpha=1, a=mg, b=mx)
        call check(inlay_trsm(context, triangular))
        if (.not. all(x == 2)) error stop 'the solve is wrong'
        triangular%unit_diagonal = .true.
        call check(inlay_trmm(context, triangular))
        call check(inlay_geadd(context, inlay_geadd_desc(INLAY_TRANSPOSE, 1, -1, mu, mx)))
        if (.not. all(x == merge(1, 0, r >= j) - (4 * j - 2))) error stop 'the sum is wrong'

        g = 1
        singular = inlay_potrf(context, inlay_potrf_desc(a=mg), minor)
        if (singular%code /= INLAY_FAILED .or. minor /= 2) error stop 'the minor is wrong'
    end subroutine

    subroutine check(outcome)
        type(inlay_status), intent(in) :: outcome
        if (outcome%code /= INLAY_OK) error stop inlay_message(outcome)
    end subroutine

    subroutine refused(outcome, words)
        type(inlay_status), intent(in) :: outcome
        character(len=*), intent(in) :: words
        if (outcome%code /= INLAY_INVALID .or. index(inlay_message(outcome), words) == 0) &
            error stop 'it does not say: ' // words
    end subroutine
end program
